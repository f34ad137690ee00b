"""Choosing identifiers that the request would not otherwise show, by use, recency and size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clawvm.notes.extract.names import mentions
from clawvm.notes.select.kept import LABEL_TOKENS, Kept

_MENTION = {"user": 3.0, "reply": 3.0, "source": 1.0, "diff": 0.7, "search": 0.7}
_OTHER_MENTION = 0.4
_AGE_SCALE = 20
_JSON_VALUE = 6.0
_JSON_AGE_SCALE = 60
_NO_TOOL_TAKES_IT = 0.03
_KEY_TOKENS = 4
_PARAMETER = re.compile(r'"(\w+)":\{"(?:type|description|anyOf|enum)"')


class Surroundings(NamedTuple):
    """What every request shows already."""

    names: frozenset[str]
    parameters: frozenset[str]
    """The subject of each of the tools' parameters, such as "order" for `order_id`."""

    @classmethod
    def of(cls, system: str, tools: str) -> Surroundings:
        parameters = frozenset(map(_subject, _PARAMETER.findall(tools))) - {"parameter"}
        return cls(frozenset(mentions(f"{system}\n{tools}")), parameters)


class Names:
    def __init__(self, pages: Sequence[Kept], surroundings: Surroundings) -> None:
        """`pages` are newest first."""
        self._pages, self._surroundings = pages, surroundings
        self._worth: dict[str, float] = {}
        self._home: dict[str, Kept] = {}
        self._added: list[Kept] = []
        for page in reversed(pages):
            if page.notes.kind != "json" and not page.resident:
                self._count_mentions(page)
        self._count_values([page for page in pages if page.notes.kind == "json"])
        self._forget(surroundings.names)
        for page in pages:
            if page.resident:
                self._forget([*page.notes.names, *page.notes.unlisted])

    def most_tokens(self, limit: int) -> int:
        """About what showing all of them would take, up to `limit`."""
        if 3 * len(self._home) > limit:
            return limit
        labels = 20 * len(set(self._home.values()))
        return min(limit, labels + sum(p.notes.names[name] + 2 for name, p in self._home.items()))

    def add(self, tokens: int) -> None:
        """Give the pages their names, once they have their gists and passages."""
        shown: set[str] = set()
        for page in self._pages:
            if page.has_text:
                shown.update(page.notes.title_names, page.gist.names if page.gist else ())
                shown.update(*[each.passage.names for each in page.passages])
        self._forget(shown)
        home, worth = self._home, self._worth
        density = {name: worth[name] / page.notes.names[name] for name, page in home.items()}
        keyed: set[tuple[int, str]] = set()
        for name in sorted(density, key=density.__getitem__, reverse=True):
            page = home[name]
            notes = page.notes
            cost = notes.names[name]
            if cost > tokens >= LABEL_TOKENS:
                continue
            if not page.names:
                cost += LABEL_TOKENS + (-1 if page.has_text else 1 + notes.brief_tokens)
            key = page.page, notes.keys.get(name, "")
            cost += _KEY_TOKENS if notes.kind == "json" and key not in keyed else 0
            if cost <= tokens:
                page.names.append(name)
                self._added.append(page)
                keyed.add(key)
                tokens -= cost
            elif tokens < LABEL_TOKENS:
                break

    def take_back(self, tokens: int) -> list[Kept]:
        """Drop the least likely names, to free about this much. Returns the pages that changed."""
        changed = []
        while self._added and tokens > 0:
            changed.append(page := self._added.pop())
            tokens -= page.notes.names[page.names.pop()]
        return list(dict.fromkeys(changed))

    def _count_mentions(self, page: Kept) -> None:
        notes, worth = page.notes, self._worth
        # One name among hundreds, as in a listing, says less than one among a few.
        weight = _MENTION.get(notes.kind, _OTHER_MENTION) / (1 + len(notes.names) / 200)
        weight *= page.recency(_AGE_SCALE)
        for name, emphasis in zip(notes.names, notes.emphasis, strict=True):
            worth[name] = worth.get(name, 0) + weight * emphasis
        self._home.update(dict.fromkeys(notes.names, page))

    def _count_values(self, pages: Sequence[Kept]) -> None:
        """An agent comes back for a value that a tool takes, the more so the fewer there are."""
        rivals = defaultdict(set)
        for page in pages:
            for name, key in page.notes.keys.items():
                rivals[_subject(key)].add(name)
        taken = self._surroundings.parameters
        for page in pages:
            weight = _JSON_VALUE * page.recency(_JSON_AGE_SCALE)
            for name, key in page.notes.keys.items():
                share = 1 if not taken or _subject(key) in taken else _NO_TOOL_TAKES_IT
                share /= len(rivals[_subject(key)])
                self._worth[name] = self._worth.get(name, 0) + weight * share
                self._home[name] = page  # The oldest: it is often the list of them all.

    def _forget(self, names: Iterable[str]) -> None:
        for name in self._home.keys() & names:
            del self._home[name]


def _subject(key: str) -> str:
    word = re.search(r"[a-z]+|[A-Z][a-z]*", key)
    return word[0].lower().removesuffix("s") if word else key
