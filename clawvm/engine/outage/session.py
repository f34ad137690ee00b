"""A session that can go on while Redis is down, for the proxy and the adapters.

At its first turn that meets an outage, a handle moves to a scratch table that holds the rules last
seen. The usual planner fits the caller's history there, and learns from the provider's refusals.
The handle never moves back, so it must serve only one model call.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from opentelemetry import trace

from clawvm.core.draft import Draft
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.pages import ScopeKind
from clawvm.engine.context import Context
from clawvm.engine.memory import MemoryOps
from clawvm.engine.outage.rules import Rules
from clawvm.engine.outage.scratch import Scratch
from clawvm.engine.session import SessionOps
from clawvm.engine.tracing.turns import TakeTurn
from clawvm.store.effects import Op
from clawvm.store.outage import NotSentError, is_outage, unless_down
from clawvm.store.transact import Needs
from clawvm.turn.pages import Pages
from clawvm.turn.render.prompt import Prompt
from clawvm.turn.settings import Settings

T = TypeVar("T")

OnOutage: TypeAlias = Literal["fail", "continue"]

_log = logging.getLogger("clawvm")


class Degraded(NamedTuple):
    """The mark of a request that was made without Redis."""

    unseen: tuple[ScopeKind, ...] = ()
    """The scopes whose pinned pages it lacks, if they have any: "user", "session" or both."""

    def report(self, namespace: str) -> None:
        """Log the request, and mark the current span."""
        fields = {"degraded": True, "namespace": namespace, "unseen": list(self.unseen)}
        _log.warning(
            "Redis is down, so a request goes out degraded. It is not stored.",
            extra={"fields": fields},
        )
        self.mark_span()

    def mark_span(self) -> None:
        """Say on the current span that its request is degraded."""
        trace.get_current_span().set_attributes(
            {"clawvm.degraded": True, "clawvm.rules_unseen": self.unseen}
        )


class ContinuingSession(SessionOps):
    """A session whose turns outlast an outage, if `on_outage` is "continue"."""

    def __init__(self, context: Context, settings: Settings, on_outage: OnOutage) -> None:
        super().__init__(context, settings)
        self.continues = on_outage == "continue"
        self.degraded: Degraded | None = None
        self._scratch: Scratch | None = None
        self._outage = ""

    def unless_down(self, operation: Op[T]) -> Op[T]:
        """Run an operation that needs Redis. In a known outage, fail without waiting."""
        self.require_store()
        return unless_down(self.log, operation, self.scopes) if self.continues else operation

    def require_store(self) -> None:
        """Raise if this handle has left the stored session."""
        if self.degraded:
            raise NotSentError(self._outage)

    def degrade(self, error: StoreUnavailableError, *, is_own: bool = True) -> None:
        """Move to a scratch table, or raise this error if the request must fail.

        Unless `is_own`, the stored session may be another caller's, and none of it is used.
        """
        if not (self.continues and is_outage(error)):
            raise error
        replicas = self.log.replicas(self.scopes)
        stored, seen = replicas[0].table.transcript, [Rules.last_seen(each) for each in replicas]
        if is_own:
            self.settings.require_owner(stored)
        else:
            seen[0] = None
        if seen[-1] is None:
            raise NotSentError(
                f"{str(error).rstrip('.')}. The request cannot go on without it, because this "
                "process has not seen the tenant's rules."
            ) from None

        self._scratch = Scratch(self.log, self.scopes, [each or Rules() for each in seen])
        self.log, self._outage = self._scratch.log, str(error)
        self.context = replace(self.context, log=self.log, embedder=None)
        self.settings = replace(self.settings, remember=None)
        if is_own:
            self.settings = replace(self.settings, budget=self.settings.limits(stored).tokens)
            self.log.replica(self.scope).table.transcript.calibrated = stored.calibrated
        unseen = (scope.kind for scope, each in zip(self.scopes, seen, strict=True) if not each)
        self.degraded = Degraded(tuple(unseen))
        self.degraded.report(self.context.namespace)

    def _assemble(
        self, messages: Any, tools: Any, system: Any, model: str, take: TakeTurn
    ) -> Op[Prompt]:
        assemble = partial(super()._assemble, messages, tools, system, model, take)
        if not self.degraded:
            try:
                return (yield from assemble())
            except StoreUnavailableError as error:
                self.degrade(error)
        assert self.degraded
        self.degraded.mark_span()
        return (yield from assemble())

    def at_boundary(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        if self._scratch:
            return self.decide(decision)
        if not self.continues:
            return super().at_boundary(decision, reads)

        def noting_rules(pages: Pages) -> T:
            for contents in pages.memory.values():
                Rules.note(contents)
            return decision(pages)

        return self.unless_down(super().at_boundary(noting_rules, reads))

    def decide(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        if not self._scratch:
            return self.unless_down(super().decide(decision, reads))

        def on_pages(drafts: Sequence[Draft]) -> T:
            return decision(Pages(drafts, self.settings))

        return self._scratch.transact(on_pages)

    def decide_as_served(self, decision: Callable[[Pages], T], reads: Needs | None = None) -> Op[T]:
        # This answers the model's reads, and a scratch table would say that nothing is there.
        self.require_store()
        return super().decide_as_served(decision, reads)

    def memory(self, kind: ScopeKind) -> MemoryOps:
        self.require_store()
        return super().memory(kind)
