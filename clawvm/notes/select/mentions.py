"""Selects identifiers that the request would not otherwise show, by use, recency and size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clawvm.notes.extract.identifiers import mentions
from clawvm.notes.select import weights
from clawvm.notes.selection import PageSelection
from clawvm.notes.write import costs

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


class MentionSelector:
    """Lists each name under one page. `pages` are newest first."""

    def __init__(self, pages: Sequence[PageSelection], surroundings: Surroundings) -> None:
        self._pages, self._surroundings = pages, surroundings
        self._worth: dict[str, float] = {}
        self._home: dict[str, PageSelection] = {}
        self._added: list[PageSelection] = []
        for page in reversed(pages):
            if page.extract.kind != "json" and not page.resident:
                self._count_mentions(page)
        self._count_values([page for page in pages if page.extract.kind == "json"])
        self._forget(surroundings.names)
        for page in pages:
            if page.resident:
                self._forget([*page.extract.names, *page.extract.unlisted])

    def most_tokens(self, limit: int) -> int:
        """Estimates what showing all the names would take, up to `limit`."""
        if 3 * len(self._home) > limit:
            return limit
        wording = costs.most_for_lists(len(set(self._home.values())), len(self._home))
        return min(limit, wording + sum(p.extract.names[name] for name, p in self._home.items()))

    def select(self, tokens: int) -> None:
        """Gives the pages their names, once they have their gists and passages."""
        shown: set[str] = set()
        for page in self._pages:
            if page.has_text:
                shown.update(page.extract.title_names, page.gist.names if page.gist else ())
                shown.update(*[each.passage.names for each in page.passages])
        self._forget(shown)
        home, worth = self._home, self._worth
        density = {name: worth[name] / page.extract.names[name] for name, page in home.items()}
        keyed: set[tuple[int, str]] = set()
        for name in sorted(density, key=density.__getitem__, reverse=True):
            page = home[name]
            extract = page.extract
            cost = extract.names[name]
            if cost > tokens >= costs.LEAST_LABEL:
                continue
            if not page.names:
                cost += costs.list_opening(page)
            key = page.number, extract.keys.get(name, "")
            cost += costs.JSON_KEY if extract.kind == "json" and key not in keyed else 0
            if cost <= tokens:
                page.names.append(name)
                self._added.append(page)
                keyed.add(key)
                tokens -= cost
            elif tokens < costs.LEAST_LABEL:
                break

    def take_back(self, tokens: int) -> list[PageSelection]:
        """Drops the least likely names, to free about this much. Returns the pages that changed."""
        changed = []
        while self._added and tokens > 0:
            changed.append(page := self._added.pop())
            tokens -= page.extract.names[page.names.pop()]
        return list(dict.fromkeys(changed))

    def _count_mentions(self, page: PageSelection) -> None:
        extract, worth = page.extract, self._worth
        weight = weights.mention_worth(page)
        for name, emphasis in zip(extract.names, extract.emphasis, strict=True):
            worth[name] = worth.get(name, 0) + weight * emphasis
        self._home.update(dict.fromkeys(extract.names, page))

    def _count_values(self, pages: Sequence[PageSelection]) -> None:
        """Weighs JSON values. An agent comes back for one that a tool takes, if there are few."""
        rivals = defaultdict(set)
        for page in pages:
            for name, key in page.extract.keys.items():
                rivals[_subject(key)].add(name)
        taken = self._surroundings.parameters
        for page in pages:
            for name, key in page.extract.keys.items():
                subject = _subject(key)
                self._worth[name] = self._worth.get(name, 0) + weights.value_worth(
                    page, len(rivals[subject]), a_tool_takes_it=not taken or subject in taken
                )
                self._home[name] = page  # The oldest: it is often the list of them all.

    def _forget(self, names: Iterable[str]) -> None:
        for name in self._home.keys() & names:
            del self._home[name]


def _subject(key: str) -> str:
    word = re.search(r"[a-z]+|[A-Z][a-z]*", key)
    return word[0].lower().removesuffix("s") if word else key
