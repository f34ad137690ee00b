"""The task that embeds messages and memory pages, for search by meaning."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.core.table import PageTable
from clawvm.core.vectors import lacks_vectors
from clawvm.engine.context import Context
from clawvm.engine.meaning.embedder import Embedder, EmbeddingError
from clawvm.engine.meaning.settings import EMBEDDING_TASK
from clawvm.engine.meaning.storing import embed_next
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import PutOffError, Task
from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.transact import transact


class EmbeddingTask(Task):
    """Each run embeds one batch, so scopes take turns at the model."""

    name = EMBEDDING_TASK
    sessions_per_job = 2
    serves_other_sessions = True

    def __init__(self, embedder: Embedder) -> None:
        """Load the model, so that a worker with a wrong one does not start."""
        self._embedder = embedder
        try:
            self.model = embedder.name()
        except EmbeddingError as error:
            raise InvalidInputError(f"CLAWVM_EMBEDDING_MODEL: {error}.") from None

    def is_due(self, table: PageTable) -> bool:
        return True  # The session may have written to its user's memory, or to the shared one.

    def run(self, session: SessionOps) -> Op[float | None]:
        behind = yield from transact(
            session.log,
            session.scopes,
            lambda drafts: [lacks_vectors(draft.table, self.model) for draft in drafts],
        )
        for scope, lacks in zip(session.scopes[1:], behind.value[1:], strict=True):
            if lacks:
                yield from outbox.schedule(session.log, scope, [self.name])
        return (yield from self._embed(session.context, session.scope)) if behind.value[0] else None

    def run_on_memory(self, context: Context, scope: Scope) -> Op[float | None]:
        return self._embed(context, scope)

    def _embed(self, context: Context, scope: Scope) -> Op[float | None]:
        if wait := self._embedder.ready_in():
            raise PutOffError(wait)
        try:
            yield from embed_next(context.log, self._embedder, scope)
        except EmbeddingError:
            # An endpoint that is down must not park every session that is written to meanwhile.
            if wait := self._embedder.ready_in():
                raise PutOffError(wait) from None
            raise
        table = (yield from transact(context.log, [scope], lambda _: None)).table
        return 0 if lacks_vectors(table, self.model) else None
