"""The model's own reads and writes, for a model whose requests ClawVM does not assemble."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from clawvm.core.environment import Environment
from clawvm.core.errors import ConflictError, InvalidInputError, WriteRejectedError
from clawvm.core.pages import message_number
from clawvm.core.spans import OwnScope, split_name
from clawvm.core.texts import to_json
from clawvm.engine import model_tools
from clawvm.engine.borrowing import Loan
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.memory import journal, rejection_of
from clawvm.engine.search import search
from clawvm.formats.base import Call
from clawvm.mcp.listing import Listing, list_pages, word_listing
from clawvm.memory.contents import Content
from clawvm.memory.writes import Write, rejection
from clawvm.store.effects import Op
from clawvm.tools.calls import parse_write
from clawvm.tools.reading import SPANS_PER_SEARCH, Answer, ToolError, read_matches, read_page
from clawvm.turn.markers import Markers
from clawvm.turn.own_tools import MEMORY_WRITE
from clawvm.turn.pages import Pages, readable

_PROCESS = uuid.uuid4()
_RESULT_TOKENS = 4_000
_DATA_LABEL = Markers(memory_tools=True).memory()


class RefusedError(Exception):
    """A rejected write, worded for the model."""


def default_user(url: str | None, option: str) -> str:
    """Return the user of someone who names none, which only the private server allows."""
    if url or Environment.read().url:
        raise InvalidInputError(
            f"Give {option}. Other people may use this Redis, and would share one memory with you."
        )
    return "default"


class McpMemory:
    """The memory that one client may reach. No argument of a call can widen it."""

    def __init__(
        self,
        engine: AsyncEngine,
        *,
        user: str | None,
        session: str | None,
        shared_writes: bool,
        remember: bool | str = False,
        read_only: bool = False,
    ) -> None:
        self.engine, self.user, self.in_session = engine, user, session is not None
        if session is None:
            # Reading and writing go through a session. This one is never written, so never exists.
            # Each user keeps one name, or every request would add a scope to the cache.
            session = f"mcp-{uuid.uuid5(_PROCESS, user or '').hex}"
        self._session = engine.session(
            session, user=user, shared_writes=shared_writes, remember=remember
        )
        scopes = [s for s in self._session.settings.scopes if self.in_session or s != "session"]
        self.readable: list[OwnScope] = [*scopes, "history"] if self.in_session else [*scopes]
        self.writable = [s for s in scopes if not read_only and (shared_writes or s != "shared")]

    def list_pages(self, arguments: dict[str, Any]) -> Op[str]:
        scope, prefix, after = (arguments.get(key) or "" for key in ("scope", "prefix", "after"))
        if not (scopes := [each for each in self.readable if scope in ("", each)]):
            raise ToolError("error", f"scope must be one of {', '.join(self.readable)}")

        def decision(pages: Pages) -> str:
            listing = list_pages(pages, scopes, prefix=str(prefix), after=str(after))
            return _DATA_LABEL + word_listing(pages, listing, _RESULT_TOKENS)

        return self._session.decide(decision)

    def listing(self, after: str) -> Op[Listing]:
        """List the next pages of every scope."""
        return self._session.decide(partial(list_pages, scopes=self.readable, after=after))

    @property
    def remembers(self) -> bool:
        return self._session.settings.remember is not None

    @property
    def by_meaning(self) -> bool:
        return self._session.context.embedder is not None

    def content(self, name: str) -> Op[Content | None]:
        """Read the whole of the page with exactly this name. None if a listing would omit it."""
        return self._session.decide(partial(_content, name=name))

    def search(self, arguments: dict[str, Any]) -> Op[str]:
        found, _, meaning, _ = yield from search(
            self._session, str(arguments["query"]), SPANS_PER_SEARCH
        )
        try:
            return (
                yield from self._quote(
                    partial(read_matches, spans=found, meaning=meaning), Loan(self._session, found)
                )
            )
        except ToolError as error:
            if error.status != "no_match":
                raise
            return str(error)  # Finding nothing is an answer, not a failure.

    def read(self, arguments: dict[str, Any]) -> Op[str]:
        loan = Loan(self._session, page=str(arguments["page"]))
        return self._quote(partial(read_page, arguments=arguments), loan)

    def write(self, arguments: dict[str, Any]) -> Op[str]:
        if not self.writable:
            raise ToolError("denied", "this connection can only read")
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

    def _quote(self, read: Callable[..., Answer], loan: Loan) -> Op[str]:
        """Read without recording it, since this reader must not steer the session's repacks."""

        def decision(pages: Pages) -> str:
            said = loan.said(pages, to_keep=False)
            answer = read(pages, allowance=_RESULT_TOKENS, said=said, outside=True)
            return _DATA_LABEL + pages.fill(answer.template)

        return self._session.decide(decision)

    def _journal(self, write: Write, error: WriteRejectedError) -> Op[None]:
        if self.in_session:
            yield from model_tools.journal_rejection(self._session, write, error)
        else:
            refusal, memory = rejection_of(error, [write]), self._session.memory(self.writable[0])
            yield from memory.decide(lambda draft, _: journal(draft, refusal, report=False))


def _content(pages: Pages, name: str) -> Content | None:
    if number := message_number(name):
        shown = number in pages.transcript.visible and number not in pages.transcript.erased
        return readable(pages.message(number).view) if shown else None
    scope, page = split_name(name)
    contents = pages.memory.get(scope)
    if not (contents and contents.table.live(page) and pages.sees(scope, page)):
        return None
    return contents.get(page)


def _version_note(pages: Pages, write: Write) -> str:
    contents = pages.memory.get(write.scope)
    row = contents.table.live(write.page) if contents else None
    return f"\n[The page is at version {row.version}]" if row else ""
