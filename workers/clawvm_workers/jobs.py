"""The RQ job. Its arguments are names of scopes, never text."""

from __future__ import annotations

import logging
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from clawvm import ClawVMError, StoreUnavailableError
from clawvm.engine.context import Context
from clawvm.engine.engine import SyncEngine
from clawvm.engine.session import SessionOps, as_owner
from clawvm.engine.tasks import upkeep
from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm_workers.summaries import EndpointError, Summariser

T = TypeVar("T")

log = logging.getLogger("clawvm.worker")

_PARKED_SECONDS = 3_600
_SUMMARY_SECONDS = 10


@dataclass(kw_only=True)
class Workshop:
    """What this process works with."""

    engine: SyncEngine
    lease: int
    summariser: Summariser | None

    def run(self, op: Op[T]) -> T:
        return self.engine.run(op)

    def context(self, namespace: str) -> Context:
        return self.engine.view(namespace).context


current: ContextVar[Workshop] = ContextVar("workshop")
"""Set by the command before it takes a job."""


def keep_up(leases: list[list[str]]) -> None:
    """One batch of scopes. It never raises, as RQ would keep the error's message in Redis."""
    try:
        _keep_up(current.get(), [outbox.Lease(*lease) for lease in leases])
    except StoreUnavailableError as error:
        log.warning("A job is put off: %s", error)
    except Exception:
        log.exception("A job failed. Its sessions are due again when their leases end.")


def _keep_up(workshop: Workshop, batch: list[outbox.Lease]) -> None:
    """Summaries come last, so that a slow model delays no other work."""
    done = [(lease, *outcome) for lease in batch if (outcome := _try(workshop, lease))]
    deadline = time.monotonic() + _SUMMARY_SECONDS
    for lease, session, again_in in done:
        if session and not _summarise(workshop, session, deadline):
            again_in = 0
        workshop.run(outbox.release(workshop.engine.log, lease, again_in))


def _try(workshop: Workshop, lease: outbox.Lease) -> tuple[SessionOps | None, float | None] | None:
    """None if it failed; its lease has then been dealt with."""
    run, store, scope = workshop.run, workshop.engine.log, Scope.from_path(lease.path)
    failure = run(outbox.failure_of(store, scope))
    if scope.kind != "session" or (failure.parked and time.time() < failure.at + _PARKED_SECONDS):
        return None, None
    # Counted beforehand, so that a scope that kills its worker is parked too.
    run(outbox.record_try(store, scope, failure.tries + 1, "the worker died"))
    try:
        context = workshop.context(scope.namespace)
        session = run(as_owner(context, scope.id))
        again_in = run(upkeep.keep_up(session, workshop.lease)) if session else None
    except Exception as error:
        if isinstance(error, StoreUnavailableError) and error.code != "STORE_FORMAT":
            run(outbox.clear_failure(store, scope))  # Not its fault. The lease brings it back.
            log.warning("Work on %r is put off: %s", scope, error)
            return None
        log.exception("Work on %r failed.", scope)
        failure = outbox.Failure(failure.tries + 1)
        run(outbox.record_try(store, scope, failure.tries, type(error).__name__))
        pause = workshop.lease * 2**failure.tries / 2**outbox.MOST_TRIES
        run(outbox.release(store, lease, None if failure.parked else pause))
        return None
    run(outbox.clear_failure(store, scope))
    return session, again_in


def _summarise(workshop: Workshop, session: SessionOps, deadline: float) -> bool:
    """False if time ran out. What a failing endpoint leaves waits for the session's next turn."""
    summariser = workshop.summariser
    try:
        while summariser and not summariser.resting:
            if time.monotonic() > deadline:
                return False
            if not workshop.run(upkeep.summarise_next(session, summariser)):
                break
    except EndpointError as error:
        log.warning("No summaries for now: %s", error.cause)
    except ClawVMError as error:
        log.warning("No summaries for now: %s", error)
    return True
