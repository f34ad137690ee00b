"""Erasing idle sessions on a schedule.

It is a thread and not a job, because a full Redis refuses new jobs, and this is what makes room.
"""

from __future__ import annotations

import random
import threading
import time

from clawvm import ClawVMError
from clawvm.core.failures import log_failure
from clawvm.engine.engine import SyncEngine
from clawvm.engine.tasks.retention import erase_idle_sessions
from clawvm.store import outbox
from clawvm_workers.runtime import log

_LONGEST_GAP = 3_600


def start_retention(engine: SyncEngine, seconds: int) -> None:
    def sweep_forever() -> None:
        while True:
            try:
                _sweep(engine, seconds)
            except Exception as error:  # The worker would go on, and nothing would be erased again.
                log_failure(log, "A retention sweep failed.", error)
            # Spread out, so that workers started together do not sweep together.
            time.sleep(min(max(1, seconds / 10), _LONGEST_GAP) * random.uniform(0.5, 1))

    threading.Thread(target=sweep_forever, name="clawvm-retention", daemon=True).start()


def _sweep(engine: SyncEngine, seconds: int) -> None:
    try:
        namespaces = engine.run(outbox.namespaces(engine.log))
    except ClawVMError as error:
        return log.warning("Retention is put off: %s", error)
    for namespace in namespaces:
        try:
            if erased := engine.run(
                erase_idle_sessions(engine.view(namespace).context, seconds)
            ).erased:
                log.info("Erased %d idle sessions in namespace %r.", len(erased), namespace)
        except ClawVMError as error:
            log.warning("Retention in namespace %r is put off: %s", namespace, error)
    return None
