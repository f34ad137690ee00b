"""Records the model for which every stored scope has been made due for embedding."""

from __future__ import annotations

from clawvm.store.effects import Op
from clawvm.store.keys import Partition
from clawvm.store.log import Log

_KEY = f"{Partition(0).prefix}:embedding-model"


def read(log: Log) -> Op[str | None]:
    (name,) = yield from log.link.send(("GET", _KEY))
    return None if name is None else str(name.decode())


def write(log: Log, model: str | None) -> Op[None]:
    """With None, the next worker that has a model goes through every scope."""
    yield from log.link.send(("SET", _KEY, model) if model else ("DEL", _KEY))
