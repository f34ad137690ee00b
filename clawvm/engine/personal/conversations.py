"""Describes one session for its user's export."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

from clawvm.core.events import Event, MessageAdded, SlotSet, WriteRejected
from clawvm.core.pages import message_id
from clawvm.core.transcript import Transcript
from clawvm.engine.context import Context
from clawvm.engine.personal.stored import Stored, moment
from clawvm.engine.personal.strangers import left_by_other_callers, said_by_others
from clawvm.engine.personal.versions import describe_pages
from clawvm.engine.placements import Report
from clawvm.formats import get_format
from clawvm.formats.messages import Message
from clawvm.text.labels import Safe
from clawvm.tools.recall import speaker_of
from clawvm.turn import refs
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote, Template
from clawvm.turn.settings import Settings

E = TypeVar("E", bound=Event)
_STAGED_FIELDS = ("op", "page", "content", "structured")
_NOT_THEIRS = Safe("[text of the shared memory]")


class _OwnPages(Pages):
    """Reads a session without what it quotes of the shared memory, which others may have said."""

    def fill(self, template: Template) -> str:
        return super().fill([_NOT_THEIRS if _is_shared(piece) else piece for piece in template])


def _is_shared(piece: Safe | Quote | list[Any]) -> bool:
    return not isinstance(piece, str) and Quote(*piece).span.scope == "shared"


def describe_conversation(
    context: Context, user: str, memory: Stored, shared: Stored, session: Stored
) -> Report:
    """Describe a session with every message, whether or not a model can still see it."""
    transcript = session.table.transcript
    assert transcript.opened
    settings = Settings(
        session=session.id,
        user=transcript.opened.user,
        budget=None,
        format=get_format(transcript.opened.format),
        counter=context.counter,
        tool_policies={},
        memory_tools=False,
        shared_writes=False,
        oversize="error",
        max_bytes=0,
        max_images=0,
    )
    scopes = {"session": session, "user": memory, "shared": shared}
    pages = _OwnPages([scopes[kind].draft for kind in settings.scopes], settings)
    messages = {page: pages.message(page) for page in transcript.rows}
    left, others = left_by_other_callers(session), said_by_others(messages, user)
    if others:  # What the model read back may be anyone's words.
        others |= {page for page, row in transcript.rows.items() if row.quotes}
    withheld = others | {page for page in messages if refs.original(page) in left}
    listed = []
    for at, event in _events(session, MessageAdded):
        if event.page not in withheld:
            about = {
                "id": message_id(event.page),
                "at": at,
                "state": _state(transcript, event.page),
            }
            summary = session.draft.text(refs.summary(event.page))
            listed.append(about | _said(messages[event.page]) | {"summary": summary})
    stories = (s for s in transcript.stories if not any(map(s.covers, withheld)))
    return {
        "session": session.id,
        "parent": transcript.opened.parent,
        "started": moment(session.started),
        "last_used": moment(session.table.used_at),
        "claimed": transcript.claimed,
        "instructions": [
            {"at": at, **_said(Message(pages.format, original))}
            for at, slot in _events(session, SlotSet)
            if slot.slot != "tools" and (ref := refs.slot(slot.slot, slot.version)) not in left
            for original in session.draft.text(ref) or ()
        ],
        "messages": listed,
        "messages_withheld": len(withheld),
        "stories": [text for story in stories if (text := session.draft.text(refs.story(story)))],
        "memory": describe_pages(session),
        "staged": [
            {"scope": stage.scope, **{key: write.get(key) for key in _STAGED_FIELDS}}
            for name, stage in session.table.memory.stages.items()
            for write in session.draft.text(refs.stage(name)) or ()
        ],
        "rejected": [
            {"at": at, "page": event.rejection.page, "code": event.rejection.code}
            for at, event in _events(session, WriteRejected)
        ],
    }


def _events(session: Stored, kind: type[E]) -> Iterator[tuple[str, E]]:
    for commit in session.commits:
        yield from ((moment(commit.at), e) for e in commit.events if isinstance(e, kind))


def _state(transcript: Transcript, page: int) -> str:
    if page in transcript.erased:
        return "erased"
    if page in transcript.hidden:
        return "hidden"
    return "current" if page in transcript.branch else "abandoned"


def _said(message: Message) -> Report:
    view = message.view
    return {
        "role": view.role,
        "speaker": speaker_of(view, message.original),
        "text": readable(view),
        "attachments": [media.kind for media in view.media],
        "original": message.original,
    }
