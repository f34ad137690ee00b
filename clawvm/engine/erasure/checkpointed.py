"""An adapter's session, whose framework may still hold a conversation that was erased."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from clawvm.core.draft import DetourError
from clawvm.core.errors import InvalidInputError, WriteRejectedError
from clawvm.engine.outage.session import ContinuingSession
from clawvm.engine.tracing.turns import TakeTurn
from clawvm.formats.messages import History, Message
from clawvm.memory.writes import Write
from clawvm.store import erasure_markers
from clawvm.store.effects import Op
from clawvm.store.transact import Needs
from clawvm.tools.reading import ToolError
from clawvm.turn.ingest.erased_conversation import Marker
from clawvm.turn.ingest.history import leading_system
from clawvm.turn.pages import Pages
from clawvm.turn.render.prompt import Prompt

T = TypeVar("T")


@dataclass
class _Erasure:
    """What is known of earlier erasures under a session's id. The next one drops its caches."""

    marker: Marker
    identity: object
    left_out: tuple[int, str] = (0, "")
    """How many messages the latest turn left out, and the fingerprint of the one after them."""


class CheckpointedSession(ContinuingSession):
    """Leaves an erased conversation out of each history: it is neither stored nor sent."""

    _erasure: _Erasure | None = None
    _is_erased = False
    """The session was erased, and has had no turn since."""

    def _assemble(
        self, messages: Any, tools: Any, system: Any, model: str, take: TakeTurn
    ) -> Op[Prompt]:
        self._erasure = None
        caches = self.log.replica(self.scope).caches.thread_safe

        def take_the_rest(pages: Pages, history: History | None, *rest: Any) -> Any:
            if history and history.originals:
                history = self._without_erased(pages, history, caches.get(_Erasure))
            return take(pages, history, *rest)

        return super()._assemble(messages, tools, system, model, take_the_rest)

    def decide(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        def noting_erasure(pages: Pages) -> T:
            is_absent = not (self.degraded or pages.stored.opened)
            self._is_erased = is_absent and bool(self._erasure_of(pages).marker.tombstones)
            return decision(pages)

        return super().decide(noting_erasure, reads)

    def decide_as_served(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        def unless_erased(pages: Pages) -> T:
            self._refuse_call_if_erased()
            return decision(pages)

        return super().decide_as_served(unless_erased, reads)

    def denial(self, writes: Sequence[Write]) -> WriteRejectedError | None:
        self._refuse_call_if_erased()
        return super().denial(writes)

    def _refuse_call_if_erased(self) -> None:
        """Stop the pending calls of a resumed run, which come before its next turn."""
        if self._is_erased:
            raise ToolError("error", "this conversation was erased, so this call was not run")

    def _without_erased(self, pages: Pages, history: History, cached: _Erasure | None) -> History:
        system = leading_system(history.messages)
        body = history.messages[len(system) :]
        if self.degraded:
            self._erasure = cached or self._erasure
            count, following = self._erasure.left_out if self._erasure else (0, "")
            if count >= len(body) or body[count].fingerprint != following:
                return history
        else:
            count = self._count_erased(pages, body)
        if not count:
            return history
        kept = [*system, *body[count:]]
        originals = pages.format.join([each.original for each in kept[len(history.system) :]])
        return history._replace(messages=kept, originals=originals, repeats=())

    def _count_erased(self, pages: Pages, body: Sequence[Message]) -> int:
        erasure, count = self._erasure_of(pages), 0
        if erasure.marker.tombstones and body:
            live = pages.fingerprints(list(pages.stored.branch))
            if (count := erasure.marker.count_erased(body, live)) == len(body):
                raise InvalidInputError(
                    f"Session {self.scope.id!r} was erased, so its run cannot be resumed. Send a "
                    "new message from the user, which starts a new conversation.",
                    code="SESSION_ERASED",
                )
            erasure.left_out = count, body[count].fingerprint
        keep = partial(pages.draft.caches.thread_safe.__setitem__, _Erasure, erasure)
        pages.draft.when_settled.append(keep)
        return count

    def _erasure_of(self, pages: Pages) -> _Erasure:
        """Return the session's marker, or raise `DetourError` to read it."""
        caches = pages.draft.caches
        cached: _Erasure | None = caches.thread_safe.get(_Erasure)
        if cached and pages.stored.opened:
            return cached
        if self._erasure and self._erasure.identity is caches.identity:
            return self._erasure
        raise DetourError(partial(self._read_marker, caches.identity))

    def _read_marker(self, identity: object) -> Op[None]:
        stored = yield from erasure_markers.read(self.log, self.scope)
        self._erasure = _Erasure(Marker.parse(stored), identity)
