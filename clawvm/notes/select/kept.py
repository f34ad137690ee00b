"""A page, while a repack decides what to show of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from clawvm.notes.extract.page import Gist, Notes, Passage
from clawvm.text.labels import Safe

LABEL_TOKENS = 5


class Shown(NamedTuple):
    """A passage, and its lines as a note shows them."""

    passage: Passage
    text: Safe
    exact: bool = True
    """False if lines were taken out since the passage was counted."""


@dataclass(slots=True, eq=False)
class Kept:
    page: int
    notes: Notes
    age: int
    """How many pages are newer."""
    resident: bool
    """The request holds it word for word, so nothing needs to repeat it."""
    gist: Gist | None = None
    passages: list[Shown] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    run_again_in: int = 0
    """A later page with another result of the same call."""
    changed_in: dict[str, int] = field(default_factory=dict)
    """For each of its files that a later page changed, the latest such page."""

    @property
    def has_text(self) -> bool:
        return bool(self.gist or self.passages)

    def recency(self, scale: float) -> float:
        return recency_at(self.age, scale)


def recency_at(age: int, scale: float) -> float:
    """A power law: an agent mostly goes back a few pages, but sometimes hundreds."""
    return float((1 + age / scale) ** -1.3)
