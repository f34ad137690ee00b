"""Splits source, edits and diffs into passages."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence

from clawvm.formats.base import Count
from clawvm.notes.extract.identifiers import mentions
from clawvm.notes.extract.parts import Passage
from clawvm.text.calls import HUNK_BREAK, Change
from clawvm.text.kinds import GUTTER
from clawvm.text.labels import escape
from clawvm.text.lines import LINE_CHARS

MOST_CHARS = 120_000
_PASSAGE_LINES = 14
_TELLING_LINE_CHARS = 20


def uncounted(text: str) -> int:
    """Stands in for `count` to skim a resident page, for what it repeats or puts out of date."""
    return 1


def first_lines(text: str) -> str:
    """Cuts a long text between lines, since part of a line would pass for all of it."""
    if len(text) <= MOST_CHARS:
        return text
    return text[: text.rfind("\n", 0, MOST_CHARS) + 1 or MOST_CHARS]


def line_marks(text: str) -> list[int]:
    """Returns a checksum of each line that is long enough to tell parts of a file apart."""
    return [
        zlib.crc32(line.encode("utf-8", "replace"))
        for line in map(str.strip, text.split("\n"))
        if len(line) >= _TELLING_LINE_CHARS
    ]


def source_passages(path: str, text: str, above: int, count: Count) -> tuple[str, list[Passage]]:
    """Returns the numbering and the passages of a file that stands below so many other lines."""
    numbering, runs = _numbered(text)
    shift = above if numbering == "page" else 0
    return numbering, [p for at, lines in runs for p in _passages(path, at + shift, lines, count)]


def _numbered(text: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """Splits source into runs of consecutive lines, each with its first line's number."""
    rows = text.removesuffix("\n").split("\n")
    gutters = list(map(GUTTER.match, rows))
    if sum(map(bool, gutters)) * 2 < len(rows):
        # The page's numbering counts a long line as several, so such a line ends its run.
        runs: list[tuple[int, list[str]]] = [(1, [])]
        for row in rows:
            if len(row) > LINE_CHARS:
                runs.append((runs[-1][0] + len(runs[-1][1]) - (-len(row) // LINE_CHARS), []))
            else:
                runs[-1][1].append(row)
        return "page", runs
    runs = []
    for row, gutter in zip(rows, gutters, strict=True):
        if gutter and len(gutter[1]) < 10:
            if not runs or runs[-1][0] + len(runs[-1][1]) != int(gutter[1]):
                runs.append((int(gutter[1]), []))
            runs[-1][1].append(row[gutter.end() :])
    return "file", runs


def changed_passages(changes: Sequence[Change], count: Count) -> list[Passage]:
    """Splits edits into passages, numbered so that only those of one hunk follow on."""
    passages: list[Passage] = []
    first = 1
    for change in changes:
        for hunk in first_lines(change.new).split(f"\n{HUNK_BREAK}\n"):
            lines = hunk.split("\n")
            passages += _passages(change.path, first, lines, count)
            first += len(lines) + 1
    return passages


def _passages(path: str, first: int, lines: list[str], count: Count) -> Iterator[Passage]:
    """Splits lines at blank ones, so that a passage is about one function or paragraph."""
    start = 0
    for end, line in enumerate(lines, 1):
        length = end - start
        if (length >= 4 and not line.strip()) or length == _PASSAGE_LINES or end == len(lines):
            text = "\n".join(lines[start:end]) + "\n"
            if text.strip():
                lines_of = first + start, first + end - 1
                counts = count is not uncounted
                found = list(mentions(text)) if counts else [], line_marks(text)
                yield Passage(
                    path, *lines_of, text, count(escape(text) if counts else text), *found
                )
            start = end
