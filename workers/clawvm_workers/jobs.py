"""The RQ job, which runs one task on some sessions. Its arguments are names, never text."""

from __future__ import annotations

import time
from contextvars import ContextVar

from clawvm.core.errors import DAMAGE, NewerFormatError, StoreUnavailableError
from clawvm.engine.archiving import visit
from clawvm.engine.session import as_owner
from clawvm.engine.tasks.base import PutOffError
from clawvm.engine.tracing.tasks import traced_run
from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.outbox import Failure, Lease
from clawvm_workers.runtime import Runtime, log

_PARKED_SECONDS = 3_600

current: ContextVar[Runtime] = ContextVar("runtime")
"""Set by each thread before it takes a job."""


def run_task(leases: list[list[str]]) -> None:
    """Work through some leases. It never raises, as RQ would keep the error's message in Redis."""
    try:
        for lease in leases:
            _work_on(current.get(), Lease(*lease))
    except StoreUnavailableError as error:
        log.warning("A job is put off: %s", error)
    except Exception:
        log.exception("A job failed. Its sessions are due again when their leases end.")


def _work_on(runtime: Runtime, lease: Lease) -> None:
    run, store = runtime.engine.run, runtime.engine.log
    failure, again_in = run(outbox.failure_of(store, lease)), None
    if not (failure.parked and time.time() < failure.at + _PARKED_SECONDS):
        # Counted beforehand, so that a session that kills its worker is parked too.
        run(outbox.record_failure(store, lease, failure.plus("the worker died")))
        again_in, failure = _attempt(runtime, lease, failure)
    run(outbox.release(store, lease, again_in, failure))
    if again_in == 0:
        runtime.wake([lease.task])


def _attempt(runtime: Runtime, lease: Lease, before: Failure) -> tuple[float | None, Failure]:
    """Run the task. Return when to come back, and the session's failures after this try."""
    scope = Scope.from_path(lease.path)
    try:
        return runtime.engine.run(_run(runtime, lease.task, scope)), Failure()
    except PutOffError as put_off:
        return put_off.seconds, before
    except Exception as error:
        if _is_no_fault_of_the_session(error):
            log.warning("Task %s on %r is put off: %s", lease.task, scope, error)
            return runtime.lease, before
        log.exception("Task %s on %r failed.", lease.task, scope)
        failure = before.plus(type(error).__name__)
        pause = runtime.lease * 2**failure.tries / 2**outbox.MOST_TRIES
        return None if failure.parked else pause, failure


def _run(runtime: Runtime, task: str, scope: Scope) -> Op[float | None]:
    context = runtime.engine.view(scope.namespace).context
    if scope.kind != "session":
        return (yield from runtime.tasks[task].run_on_memory(context, scope))
    if not (yield from visit(context.log, scope, runtime.tasks[task].is_worth_bringing_back)):
        return None
    if session := (yield from as_owner(context, scope.id)):
        return (yield from traced_run(session, task, runtime.tasks[task].run(session)))
    return None


def _is_no_fault_of_the_session(error: Exception) -> bool:
    """Redis may come back, and a newer worker can read what this one cannot."""
    unavailable = isinstance(error, StoreUnavailableError) and error.code not in DAMAGE
    return unavailable or isinstance(error, NewerFormatError)
