"""Applying each tenant's retention on a schedule.

It is a thread and not a job, because a full Redis refuses new jobs, and this is what makes room.
"""

from __future__ import annotations

import random
import threading
import time

from clawvm import ClawVMError
from clawvm.core.actors import acting_as
from clawvm.core.failures import log_failure
from clawvm.engine.engine import SyncEngine
from clawvm.engine.retention.sweep import Retention, apply_retention, drop_unused_listings
from clawvm.store import outbox
from clawvm_workers.runtime import Runtime, log

_LONGEST_GAP = 3_600
# The longest that a change to a tenant's settings goes unnoticed between sweeps.
_SETTINGS_GAP = 30
_FAILURES_LOGGED = 5


def start_retention(runtime: Runtime, default: int | None) -> None:
    """Start the thread. `default` is for the sessions of tenants that have set nothing."""
    sweeper = _Sweeper(runtime.engine, default)

    def sweep_forever() -> None:
        pause = 0.0
        with acting_as("retention"):
            while not runtime.stopping.wait(pause):
                try:
                    sweeper.sweep_what_is_due()
                except ClawVMError as error:
                    log.warning("Retention is put off: %s", error)
                except Exception as error:  # The worker would go on, and nothing would be erased.
                    log_failure(log, "A retention sweep failed.", error)
                pause = sweeper.pause()

    threading.Thread(target=sweep_forever, name="clawvm-retention", daemon=True).start()


class _Sweeper:
    def __init__(self, engine: SyncEngine, default: int | None) -> None:
        self._engine, self._default = engine, default
        self._swept: dict[str, tuple[Retention, float]] = {}
        """Each namespace's retention at its latest sweep, and when the next is due."""

    def pause(self) -> float:
        in_force = (Retention(self._default), *(each for each, _ in self._swept.values()))
        return min(_SETTINGS_GAP, *map(_gap, in_force))

    def sweep_what_is_due(self) -> None:
        for namespace in self._engine.run(outbox.namespaces(self._engine.log)):
            try:
                self._sweep_if_due(self._engine.view(namespace))
            except ClawVMError as error:
                log.warning("Retention in namespace %r is put off: %s", namespace, error)
            except Exception as error:  # The other tenants' retention must go on.
                log_failure(log, "A retention sweep failed.", error)

    def _sweep_if_due(self, tenant: SyncEngine) -> None:
        run, namespace = tenant.run, tenant.namespace
        retention = Retention.of(run(tenant.log.tenants.read(namespace)), self._default)
        before, due = self._swept.get(namespace, (None, 0.0))
        if retention == before and time.monotonic() < due:
            return
        run(drop_unused_listings(tenant.context, retention))
        report = run(apply_retention(tenant.context, retention))
        self._swept[namespace] = retention, time.monotonic() + _gap(retention)
        counts = report.counts()
        if report.sessions:
            log.info("Erased %d idle sessions in namespace %r.", counts["sessions"], namespace)
        if report.messages or report.pages:
            erased = counts["messages"], counts["pages"], namespace
            log.info("Erased %d expired messages and %d pages in namespace %r.", *erased)
        for failed in report.failed[:_FAILURES_LOGGED]:
            where = failed.scope, failed.id, namespace, failed.detail
            log.warning("Retention of %s %r in namespace %r is put off: %s", *where)


def _gap(retention: Retention) -> float:
    """Choose the time until the next sweep. It varies, so that workers do not sweep together."""
    tenths = (max(1, seconds / 10) for seconds in retention if seconds)
    return min([_LONGEST_GAP, *tenths]) * random.uniform(0.5, 1)
