"""An embedding model behind an OpenAI-compatible endpoint."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from clawvm.engine.endpoint import Endpoint, EndpointError
from clawvm.engine.meaning.embedder import EmbeddingError
from clawvm.search.by_meaning import Vector

_BATCH = 32


class RemoteModel:
    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._endpoint = Endpoint(f"{url.rstrip('/')}/embeddings", key, "embeddings")
        self._model = model

    def ready_in(self) -> float:
        return self._endpoint.ready_in()

    def load(self) -> str:
        return self._model

    def embed(self, texts: Sequence[str]) -> list[Vector | None]:
        if self.ready_in():
            raise EmbeddingError("the endpoint failed a moment ago")
        batches = (texts[at : at + _BATCH] for at in range(0, len(texts), _BATCH))
        try:
            return [vector for batch in batches for vector in self._batch(batch)]
        except EndpointError as error:
            raise EmbeddingError(f"the endpoint failed ({error})") from None

    def _batch(self, texts: Sequence[str]) -> list[Vector | None]:
        if vectors := self._post(texts):
            return vectors
        # A wrong model's name is refused too, and must not pass for pages that have no vector.
        if not self._post(["Hello."]):
            raise self._endpoint.rest("it refuses every text; check CLAWVM_EMBEDDING_MODEL")
        if len(texts) == 1:
            return [None]
        return [(self._post([text]) or [None])[0] for text in texts]

    def _post(self, texts: Sequence[str]) -> list[Vector | None] | None:
        request = {"model": self._model, "input": list(texts)}
        return self._endpoint.post(request, partial(_vectors, len(texts)))


def _vectors(count: int, reply: Any) -> list[Vector | None]:
    # Some servers leave out an index of 0, or all of them.
    items = sorted(map(dict, reply["data"]), key=lambda item: item.get("index") or 0)
    matrix = np.array([item["embedding"] for item in items], np.float32)
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise ValueError("The reply does not hold one vector for each text.")
    return list(matrix)
