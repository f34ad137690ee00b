"""Defines the vocabulary of pages, and compact sets of transcript page numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

PageType = Literal["bootstrap", "constraint", "plan", "preference", "evidence", "conversation"]
Pin = Literal["hard", "soft", "none"]
Resolution = Literal["pointer", "structured", "compressed", "full"]
Role = Literal["system", "user", "assistant", "tool"]
ScopeKind = Literal["shared", "user", "session"]
Operation = Literal["create", "append", "merge", "replace", "archive"]
Author = Literal["application", "model"]

RULE_TYPES = ("bootstrap", "constraint")

ERASED = "[erased]"
MAX_NAME_CHARS = 1_024

TYPE_OF_ROLE: dict[Role, PageType] = {
    "system": "bootstrap",
    "user": "conversation",
    "assistant": "conversation",
    "tool": "evidence",
}
DEFAULT_PIN: dict[PageType, Pin] = {
    "bootstrap": "hard",
    "constraint": "hard",
    "plan": "hard",
    "preference": "soft",
    "evidence": "soft",
    "conversation": "none",
}

_MESSAGE_ID = re.compile(r"m([1-9][0-9]{0,11})")


def message_id(number: int) -> str:
    return f"m{number}"


def message_number(page_id: str) -> int | None:
    """Return the number in an id such as "m12", or None for any other id."""
    match = _MESSAGE_ID.fullmatch(page_id)
    return int(match[1]) if match else None


def range_id(first: int, last: int) -> str:
    return message_id(first) if first == last else f"m{first}-m{last}"


# Never changed. Freezing it would triple the cost of making one, which a turn does often.
@dataclass(slots=True, unsafe_hash=True)
class PageRanges:
    """A set of page numbers held as ascending inclusive runs, which stays small at any length."""

    runs: tuple[tuple[int, int], ...] = ()

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(range(first, last + 1) for first, last in self.runs)

    def __reversed__(self) -> Iterator[int]:
        return chain.from_iterable(range(last, first - 1, -1) for first, last in self.runs[::-1])

    def __len__(self) -> int:
        return sum(last - first + 1 for first, last in self.runs)

    def __contains__(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.runs)

    @property
    def first(self) -> int:
        return self.runs[0][0] if self.runs else 0

    @property
    def last(self) -> int:
        return self.runs[-1][1] if self.runs else 0

    def plus(self, number: int) -> PageRanges:
        """Return the set with one more page, which must be above all the others."""
        runs = self.runs
        if runs and runs[-1][1] == number - 1:
            return PageRanges((*runs[:-1], (runs[-1][0], number)))
        return PageRanges((*runs, (number, number)))

    def union(self, other: PageRanges) -> PageRanges:
        joined: list[tuple[int, int]] = []
        for first, last in sorted(self.runs + other.runs):
            if joined and first <= joined[-1][1] + 1:
                joined[-1] = joined[-1][0], max(last, joined[-1][1])
            else:
                joined.append((first, last))
        return PageRanges(tuple(joined))

    def without(self, other: PageRanges) -> PageRanges:
        ends = [0, *chain.from_iterable(other.runs), self.last + 1]
        gaps = zip(ends[::2], ends[1::2], strict=True)
        return PageRanges(
            tuple(run for low, high in gaps for run in self.between(low + 1, high - 1).runs)
        )

    def between(self, low: int, high: int) -> PageRanges:
        """Return the pages from `low` to `high`, inclusive."""
        runs = self.runs
        return PageRanges(
            tuple([(max(a, low), min(b, high)) for a, b in runs if max(a, low) <= min(b, high)])
        )

    def after(self, number: int) -> PageRanges:
        if self.runs and self.runs[-1][0] <= number + 1:  # Usually, only the last run is left.
            last = self.runs[-1][1]
            return PageRanges(((number + 1, last),) if number < last else ())
        return self.between(number + 1, self.last)
