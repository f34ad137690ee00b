"""Embedding what was stored before the model was set or changed."""

from __future__ import annotations

import threading

from clawvm import ClawVMError
from clawvm.engine.meaning.settings import EMBEDDING_TASK
from clawvm.store import embedding_model, outbox
from clawvm_workers.runtime import Runtime, log

_SCOPES_AT_ONCE = 25
_PAUSE_SECONDS = 0.5
_OUTAGE_SECONDS = 10
_LONGEST_WAIT = 2


def start_reindexing(runtime: Runtime, model: str | None) -> None:
    """Make every scope due for embedding, unless a worker has done that for this model.

    A worker with no model passes over new messages, so it makes the next that has one start again.
    """

    def until_done() -> None:
        while not runtime.stopping.is_set():
            try:
                return _schedule_all(runtime, model)
            except ClawVMError as error:
                log.warning("Embedding what is stored is put off: %s", error)
                runtime.stopping.wait(_OUTAGE_SECONDS)
        return None

    threading.Thread(target=until_done, name="clawvm-reindexing", daemon=True).start()


def _schedule_all(runtime: Runtime, model: str | None) -> None:
    engine = runtime.engine
    if engine.run(embedding_model.read(engine.log)) == model:
        return
    engine.run(embedding_model.write(engine.log, None))  # In case the old one is put back halfway.
    if not model:
        return
    for namespace in engine.run(outbox.namespaces(engine.log)):
        scopes = engine.run(engine.log.scopes(namespace))
        for count, scope in enumerate(sorted(scopes, key=scopes.__getitem__, reverse=True), 1):
            engine.run(outbox.schedule(engine.log, scope, [EMBEDDING_TASK]))
            runtime.wake([EMBEDDING_TASK])
            # A few at a time, or new messages would wait behind the whole store.
            while not count % _SCOPES_AT_ONCE and (
                engine.run(outbox.longest_wait(engine.log, [EMBEDDING_TASK])) > _LONGEST_WAIT
            ):
                if runtime.stopping.wait(_PAUSE_SECONDS):
                    return
    engine.run(embedding_model.write(engine.log, model))
    log.info("Every scope is embedded by %s, or due to be.", model)
