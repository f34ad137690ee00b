"""What newer pages make of a file's older lines: repeats, or out of date."""

from __future__ import annotations

from collections import defaultdict

from clawvm.keeping.kept import Kept
from clawvm.resolutions.notes import Passage, line_marks

_CHANGED_LINE = "[maybe changed since]"


class FileHistory:
    """Show it each page, from the newest back."""

    def __init__(self) -> None:
        self._lines: set[int] = set()
        self._replaced: set[str] = set()
        self._unchanged: set[str] = set()
        self._removed: dict[str, set[int]] = defaultdict(set)
        self._fragments: dict[str, list[str]] = defaultdict(list)
        self._changed_in: dict[str, int] = {}

    def visit(self, kept: Kept) -> list[tuple[Passage, int]]:
        """The page's passages that still hold, each with how many lines no newer page has."""
        notes, current = kept.notes, []
        # A result is visited just before the call that it answers.
        self._unchanged.update(notes.unchanged)
        refused = self._unchanged if notes.kind == "reply" else frozenset[str]()
        for passage in notes.passages:
            if passage.path in self._replaced or passage.path in refused:
                continue
            lines = set(passage.marks) - self._lines
            # A short edit has no marks, but nothing else shows its new text.
            news = len(lines) or (notes.kind == "reply" and not passage.marks)
            if passage.path in self._changed_in:
                kept.changed_in[passage.path] = self._changed_in[passage.path]
                gone = self._removed[passage.path].intersection(passage.marks)
                fragments = [old for old in self._fragments[passage.path] if old in passage.text]
                if gone or fragments:
                    news = len(lines - gone)
                    passage = _without(passage, gone, fragments) if news else passage
            if news:
                current.append((passage, news))
                self._lines |= lines
        self._replaced.update(path for path in notes.replaces if path not in refused)
        for path, removed in notes.removed.items():
            self._changed_in.setdefault(path, kept.page)
            self._removed[path].update(() if path in refused else removed)
        for path, old in notes.fragments:
            self._fragments[path] += () if path in refused else [old]
        if refused:
            self._unchanged = set()
        return current


def _without(passage: Passage, gone: set[int], fragments: list[str]) -> Passage:
    def holds(line: str) -> bool:
        return gone.isdisjoint(line_marks(line)) and not any(old in line for old in fragments)

    text = "\n".join(line if holds(line) else _CHANGED_LINE for line in passage.text.split("\n"))
    return passage._replace(text=text, exact=False)
