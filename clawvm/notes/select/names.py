"""Weighs the identifiers that the request does not show, by use and by recency."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

from clawvm.notes.extract.identifiers import mentions
from clawvm.notes.select import weights
from clawvm.notes.selection import PageSelection

_PARAMETER = re.compile(r'"(\w+)":\{"(?:type|description|anyOf|enum)"')


class Surroundings(NamedTuple):
    """The names that the system text and the tools show in every request."""

    names: frozenset[str]
    parameters: frozenset[str]
    """The subject of each of the tools' parameters, such as "order" for `order_id`."""

    @classmethod
    def of(cls, system: str, tools: str) -> Surroundings:
        parameters = frozenset(map(_subject, _PARAMETER.findall(tools))) - {"parameter"}
        return cls(frozenset(mentions(f"{system}\n{tools}")), parameters)


class MissingNames:
    """What each name adds to the worth of a line that has it, until the request shows it."""

    def __init__(self, pages: Sequence[PageSelection], surroundings: Surroundings) -> None:
        self._worth: dict[str, float] = defaultdict(float)
        edited = weights.edited_file_factors(pages)
        for page in pages:
            if not page.resident:
                path = next((passage.path for passage in page.extract.passages), "")
                weight = weights.mention_worth(page) * edited.get(path, 1)
                for name, emphasis in page.extract.names.items():
                    self._worth[name] += weight * emphasis
        self._count_values([p for p in pages if p.extract.kind == "json"], surroundings.parameters)
        self.show(surroundings.names)
        for page in pages:
            if page.resident:
                extract = page.extract
                values = (line.text for line in extract.lines if line.key)
                self.show([*extract.names, *extract.unlisted, *values])

    def worth(self, names: Iterable[str]) -> float:
        return sum(map(self._worth.get, names, repeat(0.0)))

    def best(self, count: int) -> set[str]:
        return set(sorted(self._worth, key=self._worth.__getitem__, reverse=True)[:count])

    def show(self, names: Iterable[str]) -> None:
        for name in names:
            self._worth.pop(name, None)

    def _count_values(self, pages: Sequence[PageSelection], taken: frozenset[str]) -> None:
        """Weighs JSON values. An agent comes back for one that a tool takes, if there are few."""
        values = [(p, line.text, _subject(line.key)) for p in pages for line in p.extract.lines]
        rivals = defaultdict(set)
        for _, text, subject in values:
            rivals[subject].add(text)
        for page, text, subject in values:
            self._worth[text] += weights.value_worth(
                page, len(rivals[subject]), a_tool_takes_it=not taken or subject in taken
            )


def _subject(key: str) -> str:
    word = re.search(r"[a-z]+|[A-Z][a-z]*", key)
    return word[0].lower().removesuffix("s") if word else key
