"""A proxied request's session: finding it, and keeping what the client does not see.

A session that nobody named waits in Redis under its last reply. A request takes it from there, and
puts it back when it ends, so two chats that began alike never hold one session at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from clawvm.client import model_tools
from clawvm.client.session_ops import SessionOps
from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.core.events import TurnTaken
from clawvm.core.texts import fingerprint
from clawvm.formats.base import Call, Json
from clawvm.formats.messages import History
from clawvm.store.effects import Op
from clawvm.turn import hidden
from clawvm.turn.render import Prompt

_WAITING_SECONDS = 7 * 24 * 3600
_MOST_CANDIDATES = 8


class Proxied:
    def __init__(
        self,
        open_session: Callable[[str], SessionOps],
        name: str | None,
        caller: Sequence[str | None],
        messages: list[Json],
        system: Any,
    ) -> None:
        """`caller` is whatever tells one caller's unnamed sessions from another's."""
        self._open, self._named, self._caller = open_session, name is not None, caller
        self._given, self._system = messages, system
        self.session = open_session(f"proxy-{uuid4().hex}" if name is None else name)
        self._accepted = hidden.Accepted(system)
        self._unfolded: History | None = None
        self._rounds: list[Json] = []
        self._turn: TurnTaken | None = None
        """The one that is upstream. Other requests may have taken later ones."""

    def begin(self) -> Op[None]:
        if self._named:
            self._unfolded = (yield from self._unfold(self.session)).history
            return
        link, keys = self.session.log.link, (yield from self._waiting_places(self._given))
        same, any_ = yield from link.send(*(("SRANDMEMBER", key, _MOST_CANDIDATES) for key in keys))
        # Among several with other system text, nothing says which is this chat's.
        for name in same or (any_ if len(any_) == 1 else ()):
            session = self._open(name.decode())
            unfolded = yield from self._unfold(session)
            removals = [("SREM", key, name) for key in keys]
            if unfolded.continues and (yield from link.send(*removals))[-1]:
                self.session, self._unfolded = session, unfolded.history
                return

    def assemble(self, tools: Any) -> Op[Prompt]:
        session = self.session
        checked = None if self._rounds else self._unfolded
        messages = checked or [*self._history, *self._rounds]
        prompt = yield from session.assemble(messages, tools, self._system)
        self._turn = (yield from session.log.replica(session.scope)).table.transcript.turn
        if not self._turn or self._turn.turn != prompt.turn:
            self._turn, _ = yield from session.layout_at(prompt.turn)
        return prompt

    def report_usage(self, answer: Json) -> Op[None]:
        return self.session.report_usage(answer, self._turn)

    def report_error(self, error: object) -> Op[bool]:
        return self.session.report_error(error, self._turn)

    def answer(self, reply: Json, calls: Sequence[Call]) -> Op[None]:
        """Keep a reply that the client will not see as it is, and the results of our calls."""
        self._rounds += [reply, *(yield from model_tools.run_calls(self.session, calls))]

    def end(self, shown: Json | None) -> Op[None]:
        """`shown` is the reply that the client gets, if any. It is paid for: nothing fails it."""
        seen = [*self._given, shown] if shown else self._given
        with suppress(StoreUnavailableError, InvalidInputError):
            if shown and self._rounds:
                yield from self.session.decide(
                    lambda p: hidden.hide(p, self._history, self._rounds, self._system, seen)
                )
            if not self._named:
                keys, name = (yield from self._waiting_places(seen)), self.session.settings.session
                yield from self.session.log.link.send(
                    *(("SADD", key, name) for key in keys),
                    *(("EXPIRE", key, _WAITING_SECONDS) for key in keys),
                )

    @property
    def _history(self) -> Sequence[Json]:
        """The client's, with the rounds of its earlier requests."""
        return self._unfolded.originals if self._unfolded else self._given

    def _unfold(self, session: SessionOps) -> Op[hidden.Unfolded]:
        return session.decide(lambda pages: hidden.unfold(pages, self._given, self._accepted))

    def _waiting_places(self, messages: Sequence[Json]) -> Op[list[str]]:
        """One for this system text and, as it may hold the time, one for any. The last decides.

        They go by the last reply and the user's words. The session shows whether the rest agrees.
        """
        format, said = self.session.settings.format, hidden.conversation(messages)
        ends = (at for at in range(len(said), 0, -1) if hidden.role_of(said[at - 1]) == "assistant")
        end = next(ends, len(said))
        try:
            last = hidden.gist(format, said[max(0, end - 2) : end])
        except InvalidInputError:
            last = ""  # The turn will say which message is at fault.
        digest = fingerprint([*self._caller, format.name, end, last, hidden.asked(said[:end])])
        system = fingerprint([digest, self._system, messages[: len(messages) - len(said)]])
        partitions = yield from self.session.log.partitions()
        partition = partitions[int(digest, 16) % len(partitions)]
        return [partition.waiting(self.session.scope.namespace, each) for each in (system, digest)]
