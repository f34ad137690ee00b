"""The model that a worker's tasks may ask for text."""

from __future__ import annotations

from typing import Protocol

from clawvm.engine.tasks.base import PutOffError
from clawvm.store.effects import Blocking, Op


class Model(Protocol):
    """Instructions and text in, text out. Each task checks the answer itself."""

    def ready_in(self) -> float:
        """Return how many seconds must pass before it is asked again."""

    def answer(self, instructions: str, text: str) -> str:
        """Return its answer, or "" if it gave none or was cut off. Raise if it may work later."""


def ask(model: Model, instructions: str, text: str) -> Op[str]:
    """Ask the model, or put the task off while the model is resting."""
    if wait := model.ready_in():
        raise PutOffError(wait)
    answer: str = yield Blocking(lambda: model.answer(instructions, text))
    return answer
