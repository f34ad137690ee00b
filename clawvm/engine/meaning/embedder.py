"""Turns passages into vectors, and a query into one within a deadline."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Protocol

from clawvm.core.failures import log_failure
from clawvm.core.texts import fingerprint
from clawvm.engine.meaning.settings import EmbeddingVariables
from clawvm.search.by_meaning import Vector, unit

_log = logging.getLogger("clawvm")

_THREADS = 8
_QUERY_CHARS = 1_000


class EmbeddingError(Exception):
    """The model gave no vectors. The message says why, and quotes no text."""


class Model(Protocol):
    """A source of vectors. Any number of threads may use it."""

    def ready_in(self) -> float:
        """Return how many seconds must pass, after a failure, before it is asked again."""

    def load(self) -> str:
        """Get ready, and return a name that changes whenever its vectors would."""

    def embed(self, texts: Sequence[str]) -> list[Vector | None]:
        """Return each text's vector, or None for a text that it will never take."""


class Embedder:
    """A model with its settings. All of a process's engines share one."""

    def __init__(self, model: Model, variables: EmbeddingVariables) -> None:
        self._model, self.variables = model, variables
        self._pool: ThreadPoolExecutor | None = None
        self._pid = 0
        self._late: Future[Vector] | None = None

    def name(self) -> str:
        """Name its vectors, which are compared with no others. The first call loads the model."""
        name, prefix = self._model.load(), self.variables.passage_prefix
        return f"{name}+{fingerprint(prefix)[:8]}" if prefix else name

    def ready_in(self) -> float:
        return self._model.ready_in()

    def passages(self, texts: Sequence[str]) -> list[Vector | None]:
        """Embed passages, however long that takes. Raise `EmbeddingError` if it may work later."""
        return self._embed(self.variables.passage_prefix, texts)

    def warm_up(self) -> None:
        """Start loading the model in the background, so that the first query need not."""
        if self._pid != os.getpid():
            self._threads().submit(self._model.load)

    def start(self, query: str) -> PendingQuery:
        """Start embedding a query in the background."""
        future: Future[Vector]
        # So that a model that hangs costs one search its deadline, and not every search.
        if self._pid == os.getpid() and self._late and not self._late.done():
            future = Future()
            future.set_exception(EmbeddingError("the model has yet to answer an earlier query"))
        else:
            future = self._threads().submit(self._query, query)
        return PendingQuery(self, future)

    def finish(self, future: Future[Vector], seconds: float | None) -> Vector:
        """Wait so long for a query's vector, or raise `EmbeddingError`."""
        if not future.cancelled() and wait([future], seconds).done:
            return future.result()
        if not future.cancel():
            self._late = future
        problem = f"the query was not embedded within {self.variables.deadline:g} s"
        _log.warning("A search is by words alone: %s.", problem)
        raise EmbeddingError(problem)

    def _query(self, query: str) -> Vector:
        (vector,) = self._embed(self.variables.query_prefix, [query[:_QUERY_CHARS]])
        if vector is None:
            raise EmbeddingError("the model refused the query")
        return vector

    def _embed(self, prefix: str, texts: Sequence[str]) -> list[Vector | None]:
        try:
            vectors = self._model.embed([f"{prefix} {text}" if prefix else text for text in texts])
        except EmbeddingError:
            raise
        except Exception as error:  # A runtime's own errors have no common base, and may quote.
            log_failure(_log, "The embedding model failed.", error)
            raise EmbeddingError(f"the model raised {type(error).__name__}") from None
        return [None if vector is None else unit(vector) for vector in vectors]

    def _threads(self) -> ThreadPoolExecutor:
        if not self._pool or self._pid != os.getpid():  # Threads do not survive a fork.
            self._pool = ThreadPoolExecutor(_THREADS, "clawvm-embed")
            self._pid, self._late = os.getpid(), None
        return self._pool


class PendingQuery:
    """A query that is being embedded while the search by words runs."""

    def __init__(self, embedder: Embedder, future: Future[Vector]) -> None:
        self._embedder, self._future, self._started = embedder, future, time.monotonic()

    def vector(self) -> Vector:
        """Wait until the deadline. A search that embeds pages too is in no hurry, and has none."""
        variables = self._embedder.variables
        left = max(0, self._started + variables.deadline - time.monotonic())
        return self._embedder.finish(self._future, None if variables.in_search else left)
