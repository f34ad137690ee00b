"""Finds the lines of a file that newer pages repeat or put out of date."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import chain
from posixpath import basename

from clawvm.notes.extract.parts import Effects, Passage
from clawvm.notes.extract.source import line_marks
from clawvm.notes.selection import Later, ShownPassage
from clawvm.notes.write.wording import CHANGED_LINE
from clawvm.text.labels import escape, join


class FileHistory:
    """What the pages visited so far did to each file. Visit them from the newest back.

    Calls name a file from the root or from some folder, so paths match by their ends.
    """

    def __init__(self) -> None:
        self._replaced, self._rewritten, self._edited = _Paths(), _Paths(), _Paths()
        self._removed: dict[str, set[int]] = defaultdict(set)
        self._fragments: dict[str, list[str]] = defaultdict(list)
        self._unknown = 0

    def add(self, page: int, effects: Effects, refused: Container[str] = ()) -> None:
        """Takes in an older page. Its edits of the `refused` files were not made."""
        edited = [path for path in effects.removed if path not in refused]
        self._replaced.add(page, (path for path in effects.replaces if path not in refused))
        self._rewritten.add(page, effects.rewrites)
        self._edited.add(page, edited)
        for path in edited:
            self._removed[path].update(effects.removed[path])
        for path, old in effects.fragments:
            self._fragments[path] += () if path in refused else [old]
        self._unknown = self._unknown or page * effects.unknown

    def is_gone(self, path: str) -> bool:
        """Tells whether a newer page has all of the file, or changed it in a way not shown."""
        return path in self._replaced.pages or bool(self._rewritten.matching(path))

    def later(self, path: str, text: str) -> Later | None:
        """Finds the latest change to a file or, with no path, to any file that the text names."""
        if not path:
            changed = chain(self._edited.pages.items(), self._rewritten.pages.items())
            named = [page for each, page in changed if basename(each) in text]
            page = max([self._unknown, *named])
            return Later(page, is_sure=False) if page else None
        pages = [
            each.pages[p] for each in (self._edited, self._rewritten) for p in each.matching(path)
        ]
        if self._unknown > max(pages, default=0):
            return Later(self._unknown, is_sure=False)
        return Later(max(pages), is_sure=True) if pages else None

    def current(self, passage: Passage) -> ShownPassage:
        """Shows a passage with a mark in place of each line that a newer edit took out."""
        gone, fragments = self.outdated(passage)
        if not gone and not fragments:
            return ShownPassage(passage, escape(passage.text))

        def holds(line: str) -> bool:
            return gone.isdisjoint(line_marks(line)) and not any(old in line for old in fragments)

        lines = (escape(line) if holds(line) else CHANGED_LINE for line in passage.text.split("\n"))
        return ShownPassage(passage, join(lines, "\n"), exact=False)

    def outdated(self, passage: Passage) -> tuple[set[int], list[str]]:
        """Returns the marks and the fragments of a passage that newer edits took out."""
        gone: set[int] = set()
        fragments: list[str] = []
        for path in self._edited.matching(passage.path) if passage.path else self._edited.pages:
            gone |= self._removed[path].intersection(passage.marks)
            fragments += [old for old in self._fragments[path] if old in passage.text]
        return gone, fragments


class _Paths:
    """Paths, each with the newest page that named it."""

    def __init__(self) -> None:
        self.pages: dict[str, int] = {}
        self._matching: dict[str, list[str]] = {}

    def add(self, page: int, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self.pages:
                self.pages[path], self._matching = page, {}

    def matching(self, path: str) -> list[str]:
        """Lists those that may be this file, or a folder that it is in."""
        if path not in self._matching:
            own = f"/{path.lstrip('/')}/"
            spelled = ((each, f"/{each.lstrip('/')}/") for each in self.pages)
            self._matching[path] = [
                p for p, other in spelled if other in own or other.endswith(own)
            ]
        return self._matching[path]
