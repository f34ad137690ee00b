"""What a note shows of one page: `select` fills it in, and `write` words it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from clawvm.notes.extract.page import Extract, Gist, Passage
from clawvm.text.labels import Safe


class ShownPassage(NamedTuple):
    """A passage, and its lines as a note shows them."""

    passage: Passage
    text: Safe
    exact: bool = True
    """False if lines were taken out since the passage was counted."""


@dataclass(slots=True, eq=False)
class PageSelection:
    """A page's extract, and the parts of it that have been selected so far."""

    number: int
    extract: Extract
    age: int
    """How many pages are newer."""
    resident: bool
    """The request holds it word for word, so nothing needs to repeat it."""
    gist: Gist | None = None
    passages: list[ShownPassage] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    run_again_in: int = 0
    """A later page with another result of the same call."""
    changed_in: dict[str, int] = field(default_factory=dict)
    """For each of its files that a later page changed, the latest such page."""

    @property
    def has_text(self) -> bool:
        return bool(self.gist or self.passages)
