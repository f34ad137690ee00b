"""Moving idle sessions to the archive, and running errands for processes that cannot reach it.

These are threads and not jobs, because a full Redis refuses new jobs, and this is what makes room.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from clawvm import ClawVMError
from clawvm.core.failures import log_failure
from clawvm.engine import archiving
from clawvm.store.archive import garbage
from clawvm_workers.runtime import Runtime, log

_ERRAND_THREADS = 3
_LONGEST_GAP = 60
_OUTAGE_SECONDS = 2
# A released object is kept a little, in case Redis is put back to a moment ago.
_GRACE_SECONDS = 60


def start_archiving(runtime: Runtime, after: int | None) -> None:
    """Start the threads. With no `after`, sessions leave only when Redis is full."""
    run, store = runtime.engine.run, runtime.engine.log
    sweep_at = 0.0

    def sweep() -> float:
        nonlocal sweep_at
        seconds = run(archiving.idle_limit(store, after)) if after else None
        # Redis is asked how full it is each second. The listings are read less often.
        if seconds and time.monotonic() >= sweep_at + min(seconds / 10, _LONGEST_GAP):
            if run(archiving.archive_oldest(store, seconds)):
                return 0
            sweep_at = time.monotonic()
        return 1

    def collect() -> float:
        run(garbage.collect(store, _GRACE_SECONDS))
        return _GRACE_SECONDS / 2

    def run_errand() -> float:
        run(archiving.run_errand(store))
        return 0

    for step in (sweep, collect, *[run_errand] * _ERRAND_THREADS):
        name = f"clawvm-archive-{step.__name__}"
        threading.Thread(target=_repeat, args=(runtime, step), name=name, daemon=True).start()


def _repeat(runtime: Runtime, step: Callable[[], float]) -> None:
    pause = 0.0
    while not runtime.stopping.wait(pause):
        try:
            pause = step()
        except ClawVMError as error:
            log.warning("Archiving is put off: %s", error)
            pause = _OUTAGE_SECONDS
        except Exception as error:  # The worker would go on, and Redis would fill.
            log_failure(log, "Archiving failed.", error)
            pause = _OUTAGE_SECONDS
