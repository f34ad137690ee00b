"""Which of many strings a text holds, without reading it once for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

# Strings are looked up by their opening. A longer one tells long strings apart sooner.
_WIDTHS = (24, 5)


class TextFinder:
    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = frozenset(strings)
        self._short = [string for string in self._strings if len(string) < min(_WIDTHS)]
        self._lengths: dict[int, dict[str, set[int]]] = defaultdict(dict)
        for string in self._strings.difference(self._short):
            width = next(width for width in _WIDTHS if width <= len(string))
            self._lengths[width].setdefault(string[:width], set()).add(len(string))

    def found_in(self, text: str) -> frozenset[str]:
        found = {string for string in self._short if string in text}
        for width, lengths in self._lengths.items():
            starts = (at for at in range(len(text)) if text[at : at + width] in lengths)
            slices = (text[at : at + n] for at in starts for n in lengths[text[at : at + width]])
            found |= self._strings.intersection(slices)
        return frozenset(found)
