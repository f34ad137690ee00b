"""A proxied request's session: its turns, and the rounds that the client does not see."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.core.events import TurnTaken
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.engine import model_tools
from clawvm.engine.session import SessionOps
from clawvm.formats import reports
from clawvm.formats.base import Call, Json
from clawvm.formats.plain import valid_text
from clawvm.proxy import hidden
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


class ProxiedSession:
    """The operations of one request: `begin`, then a turn for each round, then `end`."""

    def __init__(
        self,
        open_session: Callable[[str], SessionOps],
        name: str | None,
        given: Conversation,
        system: Any,
        keys: Sequence[Any],
        person: Sequence[Any] = (),
    ) -> None:
        """`keys` and `person` are whatever tells one caller from another."""
        self._given, self._system = given, system
        self._sender = Sender(keys, person, [system, given.leading])
        self._matcher = Matcher(given, system)
        self._finder = (
            UnnamedFinder(open_session, self._matcher, self._sender)
            if name is None
            else NamedFinder(open_session, name, self._matcher, self._sender)
        )
        self._rounds: list[Json] = []
        self._turn: TurnTaken | None = None
        """The one that is upstream. Other requests may have taken later ones."""

    @property
    def name(self) -> str:
        return self._session.settings.session

    def begin(self) -> Op[None]:
        """Find the request's session."""
        return self._finder.find()

    def assemble(self, tools: Any, model: Any = None) -> Op[Prompt]:
        """Take the turn of the next round."""
        # A model that has no valid name is the provider's to refuse.
        model = valid_text(model[:MAX_NAME_CHARS]) if isinstance(model, str) and model else None
        try:
            prompt = yield from self._assemble(tools, model)
        except OutdatedError:
            yield from self._finder.find_again()
            prompt = yield from self._assemble(tools, model)
        session = self._session
        self._turn = session.log.replica(session.scope).table.transcript.turn
        if not self._turn or self._turn.turn != prompt.turn:
            self._turn, _ = yield from session.layout_at(prompt.turn)
        return prompt

    def report_usage(self, answer: Json) -> Op[None]:
        """Learn from the provider's count. One that teaches nothing costs no round trip."""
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

    def end(self, shown: Sequence[Json]) -> Op[None]:
        """Store the hidden rounds. `shown` is the reply that the client gets, if it gets one."""
        seen = self._given.extended(shown)

        def hide(pages: Pages) -> None:
            history = self._matcher.check(pages, self._messages)
            hidden.hide(pages, history, self._rounds, seen, self._sender)

        # The reply is paid for, so nothing here may fail it.
        with suppress(StoreUnavailableError, InvalidInputError):
            if shown and self._rounds:
                yield from self._session.decide(hide)
            answered = bool(shown or self._rounds)
            yield from self._finder.leave(seen, took_turn=bool(self._turn), answered=answered)

    @property
    def _session(self) -> SessionOps:
        return self._finder.session

    @property
    def _messages(self) -> list[Json]:
        """The client's, with the rounds of its earlier requests and of this one."""
        history = self._finder.history
        return [*(history.originals if history else self._given.messages), *self._rounds]

    def _assemble(self, tools: Any, model: str | None) -> Op[Prompt]:
        session, checked = self._session, None if self._rounds else self._finder.history
        session.serves_one_request = True
        try:
            messages = checked or self._messages
            return (yield from session.assemble(messages, tools, self._system, model))
        finally:
            session.presumed = None
