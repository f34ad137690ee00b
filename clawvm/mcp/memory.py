"""The model's own reads and writes, for a model whose requests ClawVM does not assemble."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from clawvm.core.errors import ConflictError, WriteRejectedError
from clawvm.core.texts import to_json
from clawvm.engine import model_tools
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.memory import journal, rejection_of
from clawvm.engine.search import search
from clawvm.formats.base import Call
from clawvm.memory.writes import Write, rejection
from clawvm.store.effects import Op
from clawvm.tools.calls import parse_write
from clawvm.tools.reading import SPANS_PER_SEARCH, Answer, ToolError, read_matches, read_page
from clawvm.turn.markers import Markers
from clawvm.turn.own_tools import MEMORY_WRITE
from clawvm.turn.pages import Pages

DEFAULT_USER = "default"

_RESULT_TOKENS = 4_000
_DATA_LABEL = Markers(memory_tools=True).memory()


class RefusedError(Exception):
    """A rejected write, worded for the model."""


class McpMemory:
    """The memory that one server may reach. No argument of a call can widen it."""

    def __init__(
        self, engine: AsyncEngine, *, user: str | None, session: str | None, shared_writes: bool
    ) -> None:
        self.in_session = session is not None
        if session is None:
            # Reading and writing go through a session. This one is never written, so never exists.
            session = f"mcp-{uuid.uuid4().hex}"
            user = DEFAULT_USER if user is None else user
        self._session = engine.session(session, user=user, shared_writes=shared_writes)
        allowed = {"session": self.in_session, "user": True, "shared": shared_writes}
        self.writable = [scope for scope in self._session.settings.scopes if allowed[scope]]

    def search(self, arguments: dict[str, Any]) -> Op[str]:
        found = yield from search(self._session, str(arguments["query"]), SPANS_PER_SEARCH)
        try:
            return (yield from self._quote(partial(read_matches, spans=found)))
        except ToolError as error:
            if error.status != "no_match":
                raise
            return str(error)  # Finding nothing is an answer, not a failure.

    def read(self, arguments: dict[str, Any]) -> Op[str]:
        return self._quote(partial(read_page, arguments=arguments))

    def write(self, arguments: dict[str, Any]) -> Op[str]:
        call = Call("", MEMORY_WRITE.name, to_json(arguments))
        parse = partial(parse_write, call=call, in_session=self.in_session)
        write = yield from self._session.decide(parse)
        try:
            if write.scope == "session" and not self.in_session:
                raise rejection(0, write, "SCOPE_DENIED", "this server has no session")
            receipt = yield from model_tools.commit_write(self._session, write)
        except WriteRejectedError as error:
            yield from self._journal(write, error)
            text = model_tools.rejected_text(write, error)
            # A conflict's own reason gives the version.
            if not isinstance(error, ConflictError):
                text += yield from self._session.decide(partial(_version_note, write=write))
            raise RefusedError(text) from None
        return model_tools.saved_text(write, receipt)

    def _quote(self, read: Callable[..., Answer]) -> Op[str]:
        """Read without recording it, since this reader must not steer the session's repacks."""

        def decision(pages: Pages) -> str:
            answer = read(pages, allowance=_RESULT_TOKENS, outside=True)
            return _DATA_LABEL + pages.fill(answer.template)

        return self._session.decide(decision)

    def _journal(self, write: Write, error: WriteRejectedError) -> Op[None]:
        if self.in_session:
            yield from model_tools.journal_rejection(self._session, write, error)
        else:
            refusal, memory = rejection_of(error, [write]), self._session.memory("user")
            yield from memory.decide(lambda draft, _: journal(draft, refusal, report=False))


def _version_note(pages: Pages, write: Write) -> str:
    contents = pages.memory.get(write.scope)
    row = contents.table.live(write.page) if contents else None
    return f"\n[The page is at version {row.version}]" if row else ""
