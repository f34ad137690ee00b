"""A session's operations. To follow a turn, start at `SessionOps.assemble`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from clawvm.core import events, guards
from clawvm.core.draft import Draft, Once
from clawvm.core.effort import LARGE_BYTES
from clawvm.core.errors import (
    AccessDeniedError,
    BudgetError,
    InvalidInputError,
    StoreUnavailableError,
    WriteRejectedError,
)
from clawvm.core.layout import Block
from clawvm.core.pages import PageRanges, ScopeKind
from clawvm.core.texts import fingerprint
from clawvm.core.transcript import Transcript
from clawvm.engine import checks, model_tools, past_turns, staging
from clawvm.engine.context import Context
from clawvm.engine.meaning.blend import worst
from clawvm.engine.memory import MemoryOps, scopes_of
from clawvm.engine.memory_search import MemorySearch
from clawvm.engine.remembered import read_remembered
from clawvm.engine.search import TurnSearch, search
from clawvm.engine.tracing import spans
from clawvm.engine.tracing.turns import TakeTurn, traced_turn
from clawvm.formats import get_format, reports, stops
from clawvm.formats.base import Json
from clawvm.formats.messages import (
    MAX_CALLS,
    History,
    accept_all,
    accept_system,
    require_at_most,
    size_of,
)
from clawvm.formats.plain import plain
from clawvm.memory.writes import Write, rejection
from clawvm.store.effects import Op
from clawvm.store.locks import leave_loop, run_pure
from clawvm.store.peek import Peeked, peek
from clawvm.store.transact import Needs, transact
from clawvm.tools.exchanges import beside
from clawvm.tools.needs import for_hits
from clawvm.tools.recall import MAX_QUERY_CHARS, Recall, recalled
from clawvm.tools.scope_search import messages_to_fetch
from clawvm.turn.ingest.history import ingest_appended
from clawvm.turn.ingest.last_input import LastInput
from clawvm.turn.layout import calibration
from clawvm.turn.layout.thinking import drop_refused_thinking
from clawvm.turn.needs import for_append, for_turn
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages
from clawvm.turn.render import past
from clawvm.turn.render.prompt import Prompt
from clawvm.turn.settings import Settings
from clawvm.turn.slots import Slots, Tools
from clawvm.turn.take import take_turn

T = TypeVar("T")


class _Input(NamedTuple):
    """A turn's checked arguments."""

    history: History | None
    """None if the turn is taken on the stored history."""
    tools: Tools
    new_bytes: int
    """The size of the messages that the last turn's input did not have."""


class _Staged(list[events.WriteStaged]):
    """The staged writes that must be committed before a decision can run."""


class SessionOps:
    """The operations on one session. Each is a generator for an engine to run."""

    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.log, self.settings = context, context.log, settings
        self.scopes = scopes_of(context, settings)
        self.scope = self.scopes[0]
        self.serves_one_request = False
        """For the proxy: any other stored history, even a longer one, is another request's."""
        self.will_retry = False
        """For the proxy: a `BudgetError` will not reach its client, so is not logged."""
        self.presumed: Peeked[Any] | None = None
        """What its next turn relies on. The turn raises `OutdatedError` if that does not hold."""
        self._served: tuple[PageRanges, tuple[int, ...]] | None = None
        """The branch of its latest request, and the user's messages on it."""

    def assemble(
        self, messages: Any, tools: Any = None, system: Any = None, model: Any = None
    ) -> Op[Prompt]:
        """Take a turn and return its request, inside a span if tracing is on."""
        model = "" if model is None else checks.name("model", model)
        if spans.enabled():
            assemble = partial(self._assemble, messages, tools, system, model)
            return traced_turn(self.scope, self.settings.budget, assemble)
        return self._assemble(messages, tools, system, model, take_turn)

    def _assemble(
        self, messages: Any, tools: Any, system: Any, model: str, take: TakeTurn
    ) -> Op[Prompt]:
        """Check the input, decide and commit the turn, and hand back its request.

        `take` is `take_turn`, or the tracer's wrapper around it.
        """
        replica, settings = self.log.replica(self.scope), self.settings
        last = LastInput.in_scope(replica.caches)
        given = yield from run_pure(lambda: _accept(settings, last, messages, tools, system))
        history = given.history
        if given.new_bytes > LARGE_BYTES:
            yield from leave_loop()

        # The turn itself is pure. `at_boundary` fetches what it reads and commits what it changes.
        passages, memory = TurnSearch(self), MemorySearch(self)
        finds = passages.find, memory.find

        def decision(pages: Pages) -> tuple[Prompt | BudgetError, Transcript]:
            outcome = take(pages, history, given.tools, model, *finds)
            if isinstance(outcome, BudgetError) and pages.transcript.opened and not self.will_retry:
                pages.changes.emit_exclusive(events.TurnRefused(cause=str(outcome)))
            return outcome, pages.transcript

        reads = partial(for_turn, settings, history, messages_to_fetch)
        prompt, transcript = yield from self.at_boundary(decision, reads)
        self._served = transcript.branch, transcript.asks
        if history and history.originals:
            self.log.cache.count_history(replica, given.new_bytes, extends=bool(history.repeats))

        if isinstance(prompt, BudgetError):
            raise prompt  # Only now, so that the input is stored all the same.
        originals = history.originals if history else ()
        settings.format.restore_credentials(prompt.messages, originals, given.tools.outgoing)
        if self.context.embedder:
            return replace(prompt, meaning=worst(passages.meaning, memory.meaning))
        return prompt

    def decide(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        """Run a pure decision on the session's pages, and commit what it changes."""
        outcome = yield from transact(
            self.log, self.scopes, lambda drafts: decision(Pages(drafts, self.settings)), reads
        )
        return outcome.value

    def peek(self, decision: Callable[[Pages], T]) -> Op[Peeked[T] | None]:
        """Decide on the cached tables, with no round trip. None if that cannot be done."""
        return peek(self.log, self.scopes, lambda drafts: decision(Pages(drafts, self.settings)))

    def decide_as_served(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        """Decide on the history of this handle's request, if another has since replaced it."""

        def as_served(pages: Pages) -> T:
            transcript = pages.transcript
            if self._served and self._served[0].last < transcript.next_page:
                branch, asks = self._served
                if self.serves_one_request or transcript.branch.between(1, branch.last) != branch:
                    transcript.branch, transcript.asks = branch, asks
            return decision(pages)

        return self.decide(as_served, reads)

    def at_boundary(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        """Commit every staged write, and then run a decision."""

        def unless_staged(drafts: Sequence[Draft]) -> T | _Staged:
            if self.presumed:
                self.presumed.confirm(drafts)
            pages = Pages(drafts, self.settings)
            if stages := pages.draft.table.memory.stages:
                return _Staged(stages.values())
            pages.draft.reads.add(guards.MEMORY)
            pages.draft.acknowledges = True
            return decision(pages)

        while True:
            result = (yield from transact(self.log, self.scopes, unless_staged, reads)).value
            if not isinstance(result, _Staged):
                return result
            yield from staging.settle(self, result)

    def memory(self, kind: ScopeKind) -> MemoryOps:
        """Open the memory of one of the scopes that the session sees."""
        scope = next(scope for scope in self.scopes if scope.kind == kind)
        return MemoryOps(self.context, scope, self.settings)

    def denial(self, writes: Sequence[Write]) -> WriteRejectedError | None:
        """Return an error if the session may not make these writes of one scope and author."""
        write = writes[0]
        if write.by == "model" and not self.settings.model_writes:
            return rejection(0, write, "SCOPE_DENIED", "the model may not write in this session")
        if write.scope not in self.settings.scopes:
            return rejection(0, write, "SCOPE_DENIED", "this session has no user")
        if write.scope == "shared" and write.by == "model" and not self.settings.shared_writes:
            return rejection(0, write, "SCOPE_DENIED", "the model may not write shared memory")
        return None

    def recall(self, query: str, limit: int) -> Op[Recall]:
        """Search the session's history and the memory that it sees."""
        if not isinstance(query, str) or len(query) > MAX_QUERY_CHARS:
            raise InvalidInputError(
                f"query must be text of at most {MAX_QUERY_CHARS:,} characters."
            )
        checks.whole_number("limit", limit)
        try:
            found, circle, meaning, reason = yield from search(self, query, limit)
            if not found:
                return Recall(status="no_match", meaning=meaning, reason=reason)
            wanted = [*found, *beside(found)]
            said = (yield from read_remembered(self.context, circle, wanted)) if circle else []
            reads = partial(for_hits, self.settings, found)
            result = yield from self.decide(lambda p: recalled(p, query, limit, found, said), reads)
            return replace(result, meaning=meaning, reason=reason)
        except AccessDeniedError as error:
            return Recall(status="denied", reason=str(error))
        except StoreUnavailableError as error:
            return Recall(status="error", reason=str(error))

    def append(self, messages: Any, key: str | None) -> Op[None]:
        """Add messages to the stored history, only once for each `key`."""
        accepted = yield from run_pure(lambda: accept_all(self.settings.format, messages))
        once = None
        if key is not None:
            digest = fingerprint([message.fingerprint for message in accepted])
            once = Once(f"append {checks.name('key', key)}", digest)

        def decision(pages: Pages) -> None:
            pages.draft.once = once
            ingest_appended(pages, Slots(pages), accepted)

        yield from self.decide(decision, partial(for_append, self.settings, accepted))
        self._served = None

    def history(self) -> Op[list[Json]]:
        """Read the messages as they were given."""
        yield from leave_loop()
        return (yield from self.decide(past.history))

    def prompt_at(self, turn: int) -> Op[Prompt]:
        """Rebuild what `assemble` returned at a turn."""
        taken, blocks = yield from self.layout_at(turn)
        return (yield from self.decide(lambda pages: past.prompt_of(pages, taken, blocks)))

    def layout_at(self, turn: int) -> Op[tuple[events.TurnTaken, tuple[Block, ...]]]:
        """Rebuild a turn's event and its whole layout."""
        checks.whole_number("turn", turn)

        def checkpoint(pages: Pages) -> tuple[past_turns.Checkpoint, int]:
            past_turns.require_turn(self.scope.id, pages.transcript, turn)
            return past_turns.layout_checkpoint(pages.transcript, turn), pages.draft.table.seq

        start, last = yield from self.decide(checkpoint)
        found = yield from past_turns.rebuild_turn(self.log, self.scope, turn, start, last)
        if not found:
            raise InvalidInputError(f"Session {self.scope.id!r} has been erased.")
        return found.taken, found.transcript.blocks

    def handle_tool_calls(self, reply: Any, others: int = 0) -> Op[list[Json]]:
        """Answer the calls in a reply that ClawVM can. `others` more calls share the room."""
        format, reply = self.settings.format, _plain_reply(reply)
        accepted = yield from run_pure(lambda: accept_all(format, format.messages_of(reply)))
        views = [each.view for each in accepted]
        require_at_most(MAX_CALLS, sum(len(view.calls) for view in views), "tool calls")
        names = {name for name, policy in self.settings.tool_policies.items() if policy.reusable}
        names = names | OWN_TOOL_NAMES if self.settings.memory_tools else names - OWN_TOOL_NAMES
        calls = [call for view in views for call in view.calls if call.name in names]
        if stops.discards_calls(reply):
            return model_tools.decline_calls(self, calls)
        return (yield from model_tools.run_calls(self, calls, others))

    def report_usage(self, usage: Any, turn: events.TurnTaken | None = None) -> Op[None]:
        """Correct later counts by the provider's usage for a turn, by default the latest."""
        reported = reports.input_tokens(usage)
        return self.decide(lambda pages: calibration.report_usage(pages, turn, reported))

    def report_error(self, error: Any, turn: events.TurnTaken | None = None) -> Op[bool]:
        """Learn from the provider's refusal, and return whether another turn can mend it."""
        if overflow := reports.overflow_in(error):
            mend = self.decide(lambda pages: calibration.report_overflow(pages, turn, overflow))
            return (yield from mend)
        return reports.refuses_thinking(error) and (yield from self.decide(drop_refused_thinking))

    def compact(self) -> Op[tuple[events.Rejection, ...]]:
        """Make the next turn repack."""
        return self._boundary(lambda _: events.Compacted())

    def reset(self) -> Op[tuple[events.Rejection, ...]]:
        """Hide the messages so far."""
        return self._boundary(lambda pages: events.Reset(through=pages.transcript.branch.last))

    def close(self) -> Op[tuple[events.Rejection, ...]]:
        """Mark the session as ended."""
        return self._boundary(lambda _: events.Closed())

    def _boundary(self, event: Callable[[Pages], events.Event]) -> Op[tuple[events.Rejection, ...]]:
        """Commit staged writes, record an event, and return the refusals not yet reported."""

        def decision(pages: Pages) -> tuple[events.Rejection, ...]:
            if pages.transcript.opened:
                pages.changes.emit_exclusive(event(pages))
            return pages.draft.table.memory.unreported

        return self.at_boundary(decision)


def as_owner(context: Context, session: str) -> Op[SessionOps | None]:
    """Open a stored session as its own user, for work that builds no request."""
    scope = context.scope("session", checks.name("The session id", session))
    opened = (yield from transact(context.log, [scope], lambda _: None)).table.transcript.opened
    if not opened:
        return None
    settings = Settings(
        session=session,
        user=opened.user,
        budget=None,
        format=get_format(opened.format),
        counter=context.counter,
        tool_policies=context.tool_policies,
        memory_tools=False,
        shared_writes=False,
        oversize="error",
        max_bytes=0,
        max_images=0,
    )
    return SessionOps(context, settings)


def _accept(settings: Settings, last: LastInput, messages: Any, tools: Any, system: Any) -> _Input:
    """Check a turn's arguments, skipping what is unchanged since the last turn's."""
    if isinstance(messages, list | tuple) and not messages:
        raise InvalidInputError("messages is empty.")
    if messages is None:
        history = None if system is None else History(system=accept_system(settings.format, system))
    elif isinstance(messages, History):  # The proxy has checked it already.
        history = messages
    else:
        history = last.accept_history(settings.format, messages, system)
    size = size_of(history.messages[len(history.repeats) :]) if history else 0
    return _Input(history, last.accept_tools(settings, tools), size)


def _plain_reply(reply: Any) -> Any:
    try:
        return plain(reply)
    except InvalidInputError as error:
        raise InvalidInputError(f"The reply is invalid: {error}.", code=error.code) from None
