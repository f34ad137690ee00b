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
from clawvm.core.texts import fingerprint
from clawvm.formats.base import Call, Json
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
        self._history = messages
        self._rounds: list[Json] = []

    def begin(self) -> Op[None]:
        if self._named:
            self._history = (yield from self._unfold(self.session)).messages
            return
        link, key = self.session.log.link, (yield from self._waiting_place(self._given))
        (names,) = yield from link.send(("SRANDMEMBER", key, _MOST_CANDIDATES))
        for name in names:
            session = self._open(name.decode())
            unfolded = yield from self._unfold(session)
            if unfolded.continues and (yield from link.send(("SREM", key, name)))[0]:
                self.session, self._history = session, unfolded.messages
                return

    def assemble(self, tools: Any) -> Op[Prompt]:
        return self.session.assemble([*self._history, *self._rounds], tools, self._system)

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
                key, name = (yield from self._waiting_place(seen)), self.session.settings.session
                link = self.session.log.link
                yield from link.send(("SADD", key, name), ("EXPIRE", key, _WAITING_SECONDS))

    def _unfold(self, session: SessionOps) -> Op[hidden.Unfolded]:
        return session.decide(lambda pages: hidden.unfold(pages, self._given, self._system))

    def _waiting_place(self, messages: Sequence[Json]) -> Op[str]:
        """It goes by the last reply alone. The session itself shows whether the rest agrees."""
        format, said = self.session.settings.format, hidden.conversation(messages)
        ends = (at for at in range(len(said), 0, -1) if hidden.role_of(said[at - 1]) == "assistant")
        end = next(ends, len(said))
        try:
            last = hidden.gist(format, said[max(0, end - 2) : end])
        except InvalidInputError:
            last = ""  # The turn will say which message is at fault.
        digest = fingerprint([*self._caller, format.name, end, last])
        partitions = yield from self.session.log.partitions()
        partition = partitions[int(digest, 16) % len(partitions)]
        return partition.waiting(self.session.scope.namespace, digest)
