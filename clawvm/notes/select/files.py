"""Finds the lines of a file that newer pages repeat or put out of date."""

from __future__ import annotations

from collections import defaultdict

from clawvm.notes.extract.page import Passage, line_marks
from clawvm.notes.selection import PageSelection, ShownPassage
from clawvm.notes.write.wording import CHANGED_LINE
from clawvm.text.labels import escape, join

_NO_PATHS = frozenset[str]()

Outdated = tuple[set[int], list[str]]
"""The marks of a passage's lines that were taken out since, and the fragments that were."""


class FileHistory:
    """What the pages visited so far did to each file. Visit them from the newest back."""

    def __init__(self) -> None:
        self._lines: set[int] = set()
        self._replaced: set[str] = set()
        self._unchanged: set[str] = set()
        self._removed: dict[str, set[int]] = defaultdict(set)
        self._fragments: dict[str, list[str]] = defaultdict(list)
        self._changed_in: dict[str, int] = {}

    def visit(self, page: PageSelection) -> list[tuple[Passage, int, Outdated | None]]:
        """Returns the passages that still hold, each with how many lines no newer page has."""
        extract, current, seen = page.extract, [], self._lines
        # A result is visited just before the call that it answers.
        self._unchanged.update(extract.unchanged)
        refused = self._unchanged if extract.kind == "reply" else _NO_PATHS
        for passage in extract.passages:
            path, marks, outdated = passage.path, passage.marks, None
            if path in self._replaced or path in refused:
                continue
            lines = set(marks) - seen
            # A short edit has no marks, but nothing else shows its new text.
            news = len(lines) or (not marks and extract.kind == "reply")
            if path in self._changed_in:
                page.changed_in[path] = self._changed_in[path]
                if not news:
                    continue
                gone = self._removed[path].intersection(marks)
                fragments = [old for old in self._fragments[path] if old in passage.text]
                if gone or fragments:
                    news, outdated = len(lines - gone), (gone, fragments)
            if news:
                current.append((passage, news, outdated))
                seen |= lines
        self._replaced.update(path for path in extract.replaces if path not in refused)
        for path, removed in extract.removed.items():
            self._changed_in.setdefault(path, page.number)
            self._removed[path].update(() if path in refused else removed)
        for path, old in extract.fragments:
            self._fragments[path] += () if path in refused else [old]
        if refused:
            self._unchanged = set()
        return current


def without(passage: Passage, gone: set[int], fragments: list[str]) -> ShownPassage:
    """Shows a passage with a mark in place of each line that is out of date."""

    def holds(line: str) -> bool:
        return gone.isdisjoint(line_marks(line)) and not any(old in line for old in fragments)

    lines = (escape(line) if holds(line) else CHANGED_LINE for line in passage.text.split("\n"))
    return ShownPassage(passage, join(lines, "\n"), exact=False)
