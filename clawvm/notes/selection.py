"""What a note shows of one page: `select` fills it in, and `write` words it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from clawvm.notes.extract.parts import Extract, Gist, Passage
from clawvm.text.labels import Safe


class ShownPassage(NamedTuple):
    """A passage, and its lines as a note shows them."""

    passage: Passage
    text: Safe
    exact: bool = True
    """False if lines were taken out since the passage was counted."""


class LoneLine(NamedTuple):
    """A line of a file that is shown for its names, without the lines around it."""

    path: str
    first: int
    text: str


class Later(NamedTuple):
    """The latest page that changed a file, or that may have."""

    page: int
    is_sure: bool


@dataclass(slots=True, eq=False)
class PageSelection:
    """A page's extract, and the parts of it that have been selected so far."""

    number: int
    extract: Extract
    age: int
    """How many pages are newer."""
    resident: bool
    """The request holds it, so nothing needs to repeat it."""
    listed: bool = False
    """Its call has a line."""
    gist: Gist | None = None
    lines: set[int] = field(default_factory=set)
    """Indexes into the extract's."""
    passages: list[ShownPassage] = field(default_factory=list)
    lone_lines: list[LoneLine] = field(default_factory=list)
    run_again_in: int = 0
    """A later page with another result of the same call."""
    changed: dict[str, Later] = field(default_factory=dict)
    """By the path of each file that it shows."""

    @property
    def has_source(self) -> bool:
        return bool(self.passages or self.lone_lines)
