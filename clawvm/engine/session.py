"""What a session does, written once for the sync and the async client."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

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
from clawvm.engine import checks, model_tools, past_turns, staging
from clawvm.engine.context import Context
from clawvm.engine.memory import MemoryOps, scopes_of
from clawvm.engine.search import search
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
from clawvm.store.transact import Needs, transact
from clawvm.tools.needs import for_spans
from clawvm.tools.recall import MAX_QUERY_CHARS, Recall, recalled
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


class _Staged(list[events.WriteStaged]):
    pass


class SessionOps:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.log, self.settings = context, context.log, settings
        self.scopes = scopes_of(context, settings)
        self.scope = self.scopes[0]
        self.serves_one_request = False
        """Whatever else is stored under its name is another request's, even if it extends this."""
        self._served: tuple[PageRanges, tuple[int, ...]] | None = None
        """The branch of its latest request, and the user's messages on it."""

    def decide(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        outcome = yield from transact(
            self.log, self.scopes, lambda drafts: decision(Pages(drafts, self.settings)), reads
        )
        return outcome.value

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
        """Decide only once every staged write has been committed."""

        def unless_staged(drafts: Sequence[Draft]) -> T | _Staged:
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
        scope = next(scope for scope in self.scopes if scope.kind == kind)
        return MemoryOps(self.context, scope, self.settings)

    def denial(self, writes: Sequence[Write]) -> WriteRejectedError | None:
        """The scope check. The writes of a transaction share their scope and their author."""
        write = writes[0]
        if write.by == "model" and not self.settings.model_writes:
            return rejection(0, write, "SCOPE_DENIED", "the model may not write in this session")
        if write.scope not in self.settings.scopes:
            return rejection(0, write, "SCOPE_DENIED", "this session has no user")
        if write.scope == "shared" and write.by == "model" and not self.settings.shared_writes:
            return rejection(0, write, "SCOPE_DENIED", "the model may not write shared memory")
        return None

    def recall(self, query: str, limit: int) -> Op[Recall]:
        if not isinstance(query, str) or len(query) > MAX_QUERY_CHARS:
            raise InvalidInputError(
                f"query must be text of at most {MAX_QUERY_CHARS:,} characters."
            )
        checks.whole_number("limit", limit)
        try:
            found = yield from search(self, query, limit)
            if not found:
                return Recall(status="no_match")
            reads = partial(for_spans, self.settings, found)
            return (yield from self.decide(lambda pages: recalled(pages, found), reads))
        except AccessDeniedError as error:
            return Recall(status="denied", reason=str(error))
        except StoreUnavailableError as error:
            return Recall(status="error", reason=str(error))

    def assemble(
        self, messages: Any, tools: Any = None, system: Any = None, model: Any = None
    ) -> Op[Prompt]:
        model = "" if model is None else checks.name("model", model)
        if spans.enabled():
            assemble = partial(self._assemble, messages, tools, system, model)
            return traced_turn(self.scope, self.settings.budget, assemble)
        return self._assemble(messages, tools, system, model, take_turn)

    def append(self, messages: Any, key: str | None) -> Op[None]:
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
        reported = reports.input_tokens(usage)
        return self.decide(lambda pages: calibration.report_usage(pages, turn, reported))

    def report_error(self, error: Any, turn: events.TurnTaken | None = None) -> Op[bool]:
        if overflow := reports.overflow_in(error):
            mend = self.decide(lambda pages: calibration.report_overflow(pages, turn, overflow))
            return (yield from mend)
        return reports.refuses_thinking(error) and (yield from self.decide(drop_refused_thinking))

    def compact(self) -> Op[tuple[events.Rejection, ...]]:
        return self._boundary(lambda _: events.Compacted())

    def reset(self) -> Op[tuple[events.Rejection, ...]]:
        return self._boundary(lambda pages: events.Reset(through=pages.transcript.branch.last))

    def close(self) -> Op[tuple[events.Rejection, ...]]:
        return self._boundary(lambda _: events.Closed())

    def _assemble(
        self, messages: Any, tools: Any, system: Any, model: str, take: TakeTurn
    ) -> Op[Prompt]:
        if isinstance(messages, list | tuple) and not messages:
            raise InvalidInputError("messages is empty.")
        replica = self.log.replica(self.scope)
        last, format = LastInput.in_scope(replica.caches), self.settings.format

        def accept() -> tuple[History | None, Tools, int]:
            if messages is None:
                history = None if system is None else History(system=accept_system(format, system))
            elif isinstance(messages, History):
                history = messages
            else:
                history = last.accept_history(format, messages, system)
            size = size_of(history.messages[len(history.repeats) :]) if history else 0
            return history, last.accept_tools(self.settings, tools), size

        history, accepted_tools, size = yield from run_pure(accept)
        if size > LARGE_BYTES:
            yield from leave_loop()
        prompt, transcript = yield from self.at_boundary(
            lambda pages: (take(pages, history, accepted_tools, model), pages.transcript),
            partial(for_turn, self.settings, history),
        )
        self._served = transcript.branch, transcript.asks
        if history and history.originals:
            self.log.cache.count_history(replica, size, extends=bool(history.repeats))
        if isinstance(prompt, BudgetError):
            raise prompt
        given = history.originals if history else ()
        format.restore_credentials(prompt.messages, given, accepted_tools.outgoing)
        return prompt

    def _boundary(self, event: Callable[[Pages], events.Event]) -> Op[tuple[events.Rejection, ...]]:
        def decision(pages: Pages) -> tuple[events.Rejection, ...]:
            if pages.transcript.opened:
                pages.changes.emit_exclusive(event(pages))
            return pages.draft.table.memory.unreported

        return self.at_boundary(decision)


def as_owner(context: Context, session: str) -> Op[SessionOps | None]:
    """A stored session as its own user opens it, for work that builds no request."""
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


def _plain_reply(reply: Any) -> Any:
    try:
        return plain(reply)
    except InvalidInputError as error:
        raise InvalidInputError(f"The reply is invalid: {error}.", code=error.code) from None
