"""Reads a session's messages without what other people said or wrote."""

from __future__ import annotations

from typing import Any

from clawvm.core.events import MessageAdded
from clawvm.core.spans import Span
from clawvm.engine.context import Context
from clawvm.engine.personal.owner import Owner
from clawvm.engine.personal.stored import Stored
from clawvm.engine.personal.strangers import left_by_other_callers
from clawvm.engine.personal.write_calls import without_others_text
from clawvm.formats import get_format
from clawvm.formats.messages import Message
from clawvm.text.labels import Safe
from clawvm.turn import refs
from clawvm.turn.own_tools import MEMORY_READ
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Quote, Template, quotes_in
from clawvm.turn.settings import Settings
from clawvm.turn.tagged import read_quoting

_NOT_THEIRS = Safe("[text of the shared memory]")


class OwnMessages:
    """One session's messages, sorted into the user's and those that may be someone else's."""

    def __init__(self, context: Context, owner: Owner, session: Stored) -> None:
        self._owner, self._session = owner, session
        self._memories = owner.memories_of(session.id)
        settings = _settings(context, session)
        scopes = {"session": session, "user": owner.memory, "shared": owner.shared}
        pages = _PagesWithoutShared([scopes[kind].draft for kind in settings.scopes], settings)
        self.format = pages.format
        self.others_texts = left_by_other_callers(session) | owner.other_speakers[session.id].texts
        """The references of the messages and instructions that are withheld."""
        self.shown: dict[int, Message] = {}
        self.whole: set[int] = set()
        """The messages that are shown with nothing taken out."""
        self._trimmed: set[int] = set()
        for page, row in session.table.transcript.rows.items():
            message, spans = pages.message(page), self._quoted(page)
            if refs.original(page) in self.others_texts or self._reads_others(row, message, spans):
                continue
            self.shown[page] = without_others_text(message, self.format, self._memories)
            if self.shown[page] is not message:
                self._trimmed.add(page)
            elif not any(span.scope == "shared" for span in spans):
                self.whole.add(page)

    def _quoted(self, page: int) -> list[Span]:
        quoting = read_quoting(self._session.draft.text(refs.original(page)))
        return [quote.span for quote in quotes_in(quoting.template)] if quoting else []

    def _reads_others(self, row: MessageAdded, message: Message, spans: list[Span]) -> bool:
        """Tell whether a message is something that the model read back, and may be anyone's."""
        if not (row.quotes or row.tool.endswith(MEMORY_READ.name)):
            return False
        if self._owner.has_company(self._session.id):
            return True
        if row.quotes:
            return any(map(self._may_be_others, spans))
        # It is stored as text, as one that came through MCP is, so only its labels can tell.
        mixed = (f"user:{page}" for page, own in self._owner.user_pages.items() if own.is_mixed)
        return self._borrows_from_others or any(
            n in message.view.text for n in ("[shared:", *mixed)
        )

    def _may_be_others(self, span: Span) -> bool:
        if span.scope == "history":
            return span.message not in self.shown or span.message in self._trimmed
        if span.scope == "remembered":
            return self._borrows_from_others
        own = self._memories[span.scope].get(span.page)
        return span.scope != "shared" and own is not None and own.is_mixed

    @property
    def _borrows_from_others(self) -> bool:
        return any(map(self._owner.has_company, self._session.table.transcript.borrows_from))


class _PagesWithoutShared(Pages):
    """Reads a session without what it quotes of the shared memory, which others may have said."""

    def fill(self, template: Template) -> str:
        return super().fill([_NOT_THEIRS if _is_shared(piece) else piece for piece in template])


def _is_shared(piece: Safe | Quote | list[Any]) -> bool:
    return not isinstance(piece, str) and Quote(*piece).span.scope == "shared"


def _settings(context: Context, session: Stored) -> Settings:
    opened = session.table.transcript.opened
    assert opened
    return Settings(
        session=session.id,
        user=opened.user,
        budget=None,
        format=get_format(opened.format),
        counter=context.counter,
        tool_policies={},
        memory_tools=False,
        shared_writes=False,
        oversize="error",
        max_bytes=0,
        max_images=0,
    )
