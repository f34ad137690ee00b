"""Running the model's calls to ClawVM's tools. A failure is something that the model is told."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from clawvm.core.errors import ConflictError, StoreUnavailableError, WriteRejectedError
from clawvm.engine.borrowing import Loan
from clawvm.engine.memory import journal, rejection_of
from clawvm.engine.search import search
from clawvm.formats.base import MESSAGE_TOKENS, Call, Json
from clawvm.memory.page import Receipt
from clawvm.memory.writes import Write
from clawvm.store.effects import Op
from clawvm.store.outage import NotSentError
from clawvm.text.labels import label, spelled
from clawvm.tools.calls import answer_read, arguments_of, parse_write, query_of, repeated_appends
from clawvm.tools.needs import for_read, for_spans
from clawvm.tools.reading import SPANS_PER_SEARCH, ToolError
from clawvm.tools.reuse import answer_repeat
from clawvm.turn.own_tools import MEMORY_READ, MEMORY_WRITE, OWN_TOOL_NAMES
from clawvm.turn.pages import Pages

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

STORE_FAILED = "memory is unavailable, so this call failed. It does not mean that nothing is there"
_WRITE_UNSURE = "memory is unavailable, so this may or may not have been saved. Try again later"
_NOT_SAVED = "memory is unavailable, so this was not saved"
NOT_RUN = "this call was not run, because its reply was refused or cut off"
_NO_ANSWER = (StoreUnavailableError.code, "STORE_UNCONFIRMED")


def run_calls(session: SessionOps, calls: Sequence[Call], others: int = 0) -> Op[list[Json]]:
    """Answer the model's calls to ClawVM's tools.

    `others` is how many more calls of the same reply are answered apart, and share the room.
    """
    format, results = session.settings.format, []
    down, spent = False, 0
    repeated: dict[int, Write] | None = None
    for index, call in enumerate(calls):
        left = len(calls) - index + others
        if call.name not in OWN_TOOL_NAMES:
            reused = None if down else (yield from _reuse(session, call, left, spent))
            if reused:
                results.append(format.result(call, reused[0]))
                spent += reused[1]
            continue
        try:
            if down:
                is_write = call.name == MEMORY_WRITE.name
                raise ToolError("error", _NOT_SAVED if is_write else STORE_FAILED)
            if call.name == MEMORY_READ.name:
                text, tokens = yield from _read(session, call, left, spent)
                spent += tokens
            else:
                if repeated is None:
                    repeated = yield from _repeated(session, calls)
                if write := repeated.get(index):
                    text = saved_text(write, Receipt(0, {}))
                else:
                    text = yield from _write(session, call)
        except ToolError as error:
            text = str(error)
            spent += session.settings.counter(text) + MESSAGE_TOKENS
        except StoreUnavailableError as error:
            # One wait for the timeout is enough.
            down = error.code in _NO_ANSWER
            text = str(ToolError("error", store_failure(call.name, error)))
        results.append(format.result(call, text))
    return format.request(results)[1]


def store_failure(tool: str, error: StoreUnavailableError) -> str:
    """Word a store's failure for the model. A write that got no answer may have been committed."""
    if tool != MEMORY_WRITE.name or error.code not in _NO_ANSWER:
        return STORE_FAILED
    return _NOT_SAVED if isinstance(error, NotSentError) else _WRITE_UNSURE


def decline_calls(session: SessionOps, calls: Sequence[Call]) -> list[Json]:
    """Answer that our calls were not run, since a history that keeps the reply needs results."""
    format, text = session.settings.format, str(ToolError("error", NOT_RUN))
    return format.request([format.result(c, text) for c in calls if c.name in OWN_TOOL_NAMES])[1]


def _reuse(
    session: SessionOps, call: Call, calls_left: int, spent: int
) -> Op[tuple[str, int] | None]:
    try:
        return (
            yield from session.decide_as_served(lambda p: answer_repeat(p, call, calls_left, spent))
        )
    except (StoreUnavailableError, ToolError):
        return None  # Running the tool is always right.


def _read(session: SessionOps, call: Call, calls_left: int, spent: int) -> Op[tuple[str, int]]:
    query = query_of(call)
    searched = (
        (yield from search(session, query, SPANS_PER_SEARCH, as_served=True)) if query else None
    )
    found, meaning = (searched.spans, searched.meaning) if searched else ([], "off")
    settings = session.settings
    reads = partial(for_spans, settings, found) if query else partial(for_read, settings, call)
    loan = Loan(session, found, str(arguments_of(call).get("page") or ""))

    def read(pages: Pages, record: bool = True) -> tuple[str, int]:
        said = loan.said(pages, to_keep=record)
        return answer_read(
            pages, call, found, calls_left, spent, said=said, record=record, meaning=meaning
        )

    try:
        return (yield from session.decide_as_served(read, reads))
    except StoreUnavailableError as error:
        if error.code not in ("STORE_FULL", "STORE_UNCONFIRMED"):
            raise
    return (yield from session.decide_as_served(partial(read, record=False), reads))


def _repeated(session: SessionOps, calls: Sequence[Call]) -> Op[dict[int, Write]]:
    writing = {index: call for index, call in enumerate(calls) if call.name == MEMORY_WRITE.name}
    if len(writing) < 2:
        return {}
    repeated = yield from session.decide(lambda pages: repeated_appends(pages, writing))
    return {index: write for index, write in repeated.items() if not session.denial([write])}


def _write(session: SessionOps, call: Call) -> Op[str]:
    write = yield from session.decide(lambda pages: parse_write(pages, call))
    try:
        return saved_text(write, (yield from commit_write(session, write)))
    except WriteRejectedError as error:
        yield from journal_rejection(session, write, error)
        return rejected_text(write, error)


def commit_write(session: SessionOps, write: Write) -> Op[Receipt]:
    """Commit one of the model's writes, if its session may make it."""
    if denied := session.denial([write]):
        raise denied
    return (yield from session.memory(write.scope).commit([write]))


def journal_rejection(session: SessionOps, write: Write, error: WriteRejectedError) -> Op[None]:
    """Record in the session that the model's write was refused."""
    rejection = rejection_of(error, [write])

    def record(pages: Pages) -> None:
        pages.changes.open()
        journal(pages.draft, rejection, report=True)

    return session.decide(record)


def rejected_text(write: Write, error: WriteRejectedError) -> str:
    """Tell the model why its write was refused."""
    why = str(error).partition("was rejected: ")[2]
    # The page's text is not repeated here, where an erasure could not reach it.
    advice = " Read it before you try again." if isinstance(error, ConflictError) else ""
    wording = "[ClawVM rejected {}: {} is unchanged, because {}{}]"
    return label(wording, error.code, _name(write), why, advice)


def saved_text(write: Write, receipt: Receipt) -> str:
    """Tell the model that its write was saved."""
    if write.page not in receipt.versions:
        return label("[ClawVM ok: {} already says this]", _name(write))
    done = "archived" if write.op == "archive" else "saved"
    version = receipt.versions[write.page]
    return label("[ClawVM ok: {} {}, now version {}]", done, _name(write), version)


def _name(write: Write) -> str:
    return spelled(f"{write.scope}:{write.page}")
