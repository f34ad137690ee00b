"""Reads the variables that turn on search by meaning."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import Field

from clawvm.core.environment import Variables
from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import needs_extra

if TYPE_CHECKING:
    from clawvm.engine.meaning.embedder import Embedder

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
EMBEDDING_TASK = "embedding"


class EmbeddingVariables(Variables):
    model: str | None = Field(None, alias="CLAWVM_EMBEDDING_MODEL")
    url: str | None = Field(
        None,
        alias="CLAWVM_EMBEDDING_URL",
        repr=False,
        pattern=r"^https?://.",
        description="It must be a base URL, such as https://api.openai.com/v1.",
    )
    key: str | None = Field(None, alias="CLAWVM_EMBEDDING_KEY", repr=False)
    query_prefix: str = Field("", alias="CLAWVM_EMBEDDING_QUERY_PREFIX")
    passage_prefix: str = Field("", alias="CLAWVM_EMBEDDING_PASSAGE_PREFIX")
    deadline: float = Field(
        1.0, alias="CLAWVM_EMBEDDING_DEADLINE", gt=0, le=600, description="It is in seconds."
    )
    match: float = Field(0.3, alias="CLAWVM_EMBEDDING_MATCH", gt=0, le=1)
    in_search: bool = Field(False, alias="CLAWVM_EMBEDDING_IN_SEARCH", description="Use on or off.")


def configured_embedder() -> Embedder | None:
    """Return the process's embedder, or None if no model is set. Nothing is loaded yet."""
    variables = EmbeddingVariables.read()
    if variables.url and variables.model in (None, "default"):
        raise InvalidInputError(
            "CLAWVM_EMBEDDING_URL needs CLAWVM_EMBEDDING_MODEL to name one of its models."
        )
    return _embedder(variables) if variables.model else None


@lru_cache(maxsize=1)
def _embedder(variables: EmbeddingVariables) -> Embedder:
    name = str(variables.model)
    if variables.url:
        with needs_extra("embeddings", "CLAWVM_EMBEDDING_URL", InvalidInputError):
            from clawvm.engine.meaning.embedder import Embedder
            from clawvm.engine.meaning.remote import RemoteModel
        return Embedder(RemoteModel(variables.url, name, variables.key), variables)
    with needs_extra("onnx", "A local CLAWVM_EMBEDDING_MODEL", InvalidInputError):
        from clawvm.engine.meaning.embedder import Embedder
        from clawvm.engine.meaning.local import LocalModel
    return Embedder(LocalModel(DEFAULT_MODEL if name == "default" else name), variables)
