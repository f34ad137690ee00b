"""What newer pages make of a file's older lines: repeats, or out of date."""

from __future__ import annotations

from collections import defaultdict

from clawvm.notes.extract.page import Passage, line_marks
from clawvm.notes.select.kept import Kept, Shown
from clawvm.text.labels import escape, join, label

_CHANGED_LINE = label("[maybe changed since]")
_NO_PATHS = frozenset[str]()

Outdated = tuple[set[int], list[str]]
"""The marks of a passage's lines that were taken out since, and the fragments that were."""


class FileHistory:
    """Show it each page, from the newest back."""

    def __init__(self) -> None:
        self._lines: set[int] = set()
        self._replaced: set[str] = set()
        self._unchanged: set[str] = set()
        self._removed: dict[str, set[int]] = defaultdict(set)
        self._fragments: dict[str, list[str]] = defaultdict(list)
        self._changed_in: dict[str, int] = {}

    def visit(self, kept: Kept) -> list[tuple[Passage, int, Outdated | None]]:
        """The page's passages that still hold, each with how many lines no newer page has."""
        notes, current, seen = kept.notes, [], self._lines
        # A result is visited just before the call that it answers.
        self._unchanged.update(notes.unchanged)
        refused = self._unchanged if notes.kind == "reply" else _NO_PATHS
        for passage in notes.passages:
            path, marks, outdated = passage.path, passage.marks, None
            if path in self._replaced or path in refused:
                continue
            lines = set(marks) - seen
            # A short edit has no marks, but nothing else shows its new text.
            news = len(lines) or (not marks and notes.kind == "reply")
            if path in self._changed_in:
                kept.changed_in[path] = self._changed_in[path]
                if not news:
                    continue
                gone = self._removed[path].intersection(marks)
                fragments = [old for old in self._fragments[path] if old in passage.text]
                if gone or fragments:
                    news, outdated = len(lines - gone), (gone, fragments)
            if news:
                current.append((passage, news, outdated))
                seen |= lines
        self._replaced.update(path for path in notes.replaces if path not in refused)
        for path, removed in notes.removed.items():
            self._changed_in.setdefault(path, kept.page)
            self._removed[path].update(() if path in refused else removed)
        for path, old in notes.fragments:
            self._fragments[path] += () if path in refused else [old]
        if refused:
            self._unchanged = set()
        return current


def without(passage: Passage, gone: set[int], fragments: list[str]) -> Shown:
    def holds(line: str) -> bool:
        return gone.isdisjoint(line_marks(line)) and not any(old in line for old in fragments)

    lines = (escape(line) if holds(line) else _CHANGED_LINE for line in passage.text.split("\n"))
    return Shown(passage, join(lines, "\n"), exact=False)
