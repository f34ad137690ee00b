"""A proxied request's session: its turns, and the rounds that the client does not see."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.core.events import TurnTaken
from clawvm.core.transcript import Transcript
from clawvm.engine import model_tools
from clawvm.engine.outage.session import ContinuingSession, Degraded, OnOutage
from clawvm.engine.session import SessionOps
from clawvm.formats import reports
from clawvm.formats.base import Call, Json
from clawvm.formats.messages import without_last_piece
from clawvm.harnesses.profile import Thread
from clawvm.proxy import hidden, resumption
from clawvm.proxy.additions import Additions
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.matching import Matcher
from clawvm.proxy.named import NamedFinder
from clawvm.proxy.unnamed import UnnamedFinder
from clawvm.store.effects import Op
from clawvm.store.peek import OutdatedError
from clawvm.turn.layout import calibration
from clawvm.turn.pages import Pages
from clawvm.turn.render.prompt import Prompt
from clawvm.turn.slots import accept_tools
from clawvm.turn.take import NotAsGivenError


class ProxiedSession:
    """The operations of one request: `begin`, then a turn for each round, then `end`."""

    def __init__(
        self,
        open_session: Callable[..., SessionOps],
        name: str | None,
        given: Conversation,
        system: Any,
        keys: Sequence[Any],
        person: Sequence[Any] = (),
        thread: Thread | None = None,
        on_outage: OnOutage = "fail",
    ) -> None:
        """`keys` and `person` are whatever tells one caller from another.

        `thread` is given if a harness's own ids name the session.
        """

        def open_handle(id: str, **options: Any) -> ContinuingSession:
            plain = open_session(id, **options)
            return ContinuingSession(plain.context, plain.settings, on_outage)

        self._given, self._system = given, system
        self._sender = Sender(keys, person, [system, given.leading])
        self._matcher = Matcher(given, system)
        self._finder = (
            UnnamedFinder(open_handle, self._matcher, self._sender)
            if name is None
            else NamedFinder(open_handle, name, self._matcher, self._sender, thread)
        )
        self._rounds: list[Json] = []
        self._turn: TurnTaken | None = None
        """The one that is upstream. Other requests may have taken later ones."""
        self.goes_as_it_came = False
        """That turn's request is the client's own: it has no tools, fits and shows no memory."""
        self.will_retry = False
        """If the floors do not fit in its next turn, another is tried with more room."""
        self._resumed = self._is_first = False
        self._trailer = 0
        """The version of the trailer that the request ends in, if it does."""

    @property
    def name(self) -> str:
        return self._session.settings.session

    @property
    def added(self) -> Additions:
        """What ClawVM has added to the turn that is upstream."""
        added, turn = Additions.NONE, self._turn
        if turn and turn.memory_tools:
            added |= Additions.TOOLS
        if turn and turn.own_marks and self._given.format.most_marks:
            added |= Additions.MARKS
        return added

    @property
    def degraded(self) -> Degraded | None:
        """The request's mark, once it has gone on without Redis."""
        return self._session.degraded

    def begin(self) -> Op[None]:
        """Find the request's session."""
        return self._find(self._finder.find())

    def unless_down(self, operation: Op[None]) -> Op[None]:
        """Store something for later requests, if Redis is there. The reply must not fail for it."""
        with suppress(StoreUnavailableError):
            yield from self._session.unless_down(operation)

    def assemble(
        self, tools: Any, model: str | None = None, allowed: Additions = Additions.ALL
    ) -> Op[Prompt]:
        """Take the turn of the next round."""
        try:
            prompt = yield from self._assemble(tools, model, allowed)
        except OutdatedError:
            yield from self._find(self._finder.find_again())
            prompt = yield from self._assemble(tools, model, allowed)
        session = self._session
        self._turn = session.log.replica(session.scope).table.transcript.turn
        if not self._turn or self._turn.turn != prompt.turn:
            self._turn, _ = yield from session.layout_at(prompt.turn)
        if not self._rounds:
            self._trailer, self._is_first = self._turn.trailer, prompt.turn == 1
        return prompt

    def paused_request(self, tools: Any) -> Op[Prompt | None]:
        """Rebuild the request that this one resumes. None if that went upstream as it came."""
        self._resumed = True
        self._session.require_store()  # Only the stored request can be resumed.
        if self._session.presumed:
            self._session.presumed = None
            yield from self._session.unless_down(self._finder.find_again())

        def paused_turn(pages: Pages) -> TurnTaken | None:
            match, turn = self._matcher.match(pages, self._sender), pages.transcript.turn
            # A history that may not slide has another caller's rounds in its session.
            if not (turn and match.continues and match.history.may_slide):
                return None
            as_it_came = not (tools or turn.memory_tools or turn.own_marks)
            return None if as_it_came and _is_whole(pages.transcript) else turn

        self._turn = yield from self._session.decide(paused_turn)
        if not self._turn:
            return None
        prompt = yield from self._session.prompt_at(self._turn.turn)
        # The stored request has no credentials.
        theirs = accept_tools(self._session.settings, tools, None).outgoing[: len(tools or ())]
        self._given.format.restore_credentials(prompt.messages, self._given.messages, theirs)
        for stored, given in zip(prompt.tools, theirs, strict=False):
            stored |= given
        return prompt

    def report_usage(self, answer: Json) -> Op[None]:
        """Learn from the provider's count. One that teaches nothing costs no round trip."""
        if self._resumed and not self._rounds:
            return  # The count is of more than the turn.
        turn, reported = self._turn, reports.input_tokens(answer)
        report = partial(calibration.report_usage, turn=turn, reported=reported)
        if not (yield from self._session.peek(report)):
            yield from self._session.report_usage(answer, turn)

    def report_error(self, error: object) -> Op[bool]:
        """Learn from the provider's refusal. True if another layout may be accepted."""
        return self._session.report_error(error, self._turn)

    def answer(self, reply: Sequence[Json], calls: Sequence[Call]) -> Op[None]:
        """Keep a reply that the client will not see as it is, and the results of our calls."""
        self._rounds += [*reply, *(yield from model_tools.run_calls(self._session, calls))]

    @property
    def budget(self) -> int:
        return self._session.settings.budget or 0

    def raise_budget(self, shortfall: int) -> None:
        """Make room in this request for floors that fell short, and for a quarter more."""
        budget = self.budget + shortfall + self.budget // 4
        self._session.settings = replace(self._session.settings, budget=budget)

    def forget_rounds(self) -> None:
        """Go back to the client's history, without this request's rounds."""
        self._rounds = []

    def end(self, shown: Sequence[Json]) -> Op[None]:
        """Store the hidden rounds. `shown` is the reply that the client gets, if it gets one."""
        return self.unless_down(self._end(shown))

    def _find(self, finding: Op[None]) -> Op[None]:
        try:
            yield from self._session.unless_down(finding)
        except StoreUnavailableError as error:
            if not self._session.continues:
                raise
            is_own = self._finder.find_cached()
            self._session.degrade(error, is_own=is_own)

    def _end(self, shown: Sequence[Json]) -> Op[None]:
        seen = self._given.extended(shown)

        def hide(pages: Pages) -> None:
            history = self._matcher.check(pages, self._messages)
            hidden.hide(pages, history, self._rounds, seen, self._sender)

        # The reply is paid for, so nothing here may fail it.
        with suppress(InvalidInputError):
            if shown and self._rounds:
                yield from self._session.decide(hide)
            answered = bool(shown or self._rounds)
            if self._resumed:
                seen = Conversation(seen.format, resumption.joined(seen.messages))
            next_ = self._as_sent_next(seen, shown)
            yield from self._finder.leave(next_, took_turn=bool(self._turn), answered=answered)

    def _as_sent_next(self, seen: Conversation, shown: Sequence[Json]) -> Iterator[Conversation]:
        """Yield what the client's next request may begin with: it may drop its last message."""
        yield seen
        # An unknown harness shows that it drops its last message only with its second request.
        may_drop = self._trailer or (self._is_first and not self._rounds)
        if shown and may_drop and (shorter := self._given.without_last()):
            yield shorter.extended(shown)

    @property
    def _session(self) -> ContinuingSession:
        return self._finder.session

    @property
    def _messages(self) -> list[Json]:
        """The client's, with the rounds of its earlier requests and of this one."""
        history = self._finder.history
        theirs = history.originals if history else self._given.messages
        if self._rounds and self._trailer:
            theirs = without_last_piece(self._given.format, theirs)
        return [*theirs, *self._rounds]

    def _assemble(self, tools: Any, model: str | None, allowed: Additions) -> Op[Prompt]:
        session, checked = self._session, None if self._rounds else self._finder.history
        session.serves_one_request, session.will_retry = True, self.will_retry
        messages = checked or self._messages
        pages = len(list(self._given.format.split(self._rounds))) if self._trailer else 0
        answered = (self._trailer, pages) if pages else None
        if session.settings.answered_trailer != answered:
            session.settings = replace(session.settings, answered_trailer=answered)
        try:
            if not (tools and allowed) and self._may_go_as_it_came():
                self._allow(Additions.NONE, only_as_given=True)
                with suppress(NotAsGivenError):
                    return (yield from session.assemble(messages, tools, self._system, model))
            self._allow(allowed, only_as_given=False)
            return (yield from session.assemble(messages, tools, self._system, model))
        finally:
            session.presumed = None

    def _may_go_as_it_came(self) -> bool:
        """Rule out what can be ruled out without laying the history out twice."""
        session, given = self._session, self._given
        last = session.log.replica(session.scope).table.transcript
        has_grown = len(given.body) >= len(last.branch)
        return (_is_whole(last) or not has_grown) and self._messages == given.messages

    def _allow(self, allowed: Additions, *, only_as_given: bool) -> None:
        self.goes_as_it_came = only_as_given
        settings = self._session.settings
        wanted = Additions.TOOLS in allowed, Additions.MARKS in allowed, only_as_given
        if (settings.memory_tools, settings.own_marks, settings.only_as_given) != wanted:
            self._session.settings = replace(
                settings, memory_tools=wanted[0], own_marks=wanted[1], only_as_given=wanted[2]
            )


def _is_whole(transcript: Transcript) -> bool:
    """Tell whether the last request held the caller's messages and nothing else."""
    return all(block.is_original and not block.edit for block in transcript.blocks)
