"""Moves the ends of a stretch of text to where a reader can start and stop."""

from __future__ import annotations

import re

from clawvm.text.prose import SENTENCE_END

_REACH_CHARS = 400
_LINE_END = re.compile(r"\n")
# JSON on one line has neither lines nor sentences.
_VALUE_END = re.compile(r"""(?<=["\]}\del]),(?= ?["{\[])""")
_BREAKS = (_LINE_END, SENTENCE_END, _VALUE_END)


def whole_lines(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Widens a stretch to whole lines, or failing that to whole sentences or values of JSON.

    Returns None if there is no such place near one of its ends.
    """
    first, last = _break_before(text, start), _break_after(text, end)
    if first is None or last is None:
        return None
    stretch = text[first:last]
    blank = len(stretch) - len(stretch.lstrip())
    # A line keeps its indentation.
    at_line_start = text[first - 1 : first] in ("", "\n") or "\n" in stretch[:blank]
    first += stretch.rfind("\n", 0, blank) + 1 if at_line_start else blank
    last -= len(stretch) - len(stretch.rstrip())
    return (first, last) if first < last else None


def _break_before(text: str, at: int) -> int | None:
    low = max(0, at - _REACH_CHARS)
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, low, at)]:
            return ends[-1]
        if not low:
            return 0
    return None


def _break_after(text: str, at: int) -> int | None:
    high = at + _REACH_CHARS
    for pattern in _BREAKS:
        if found := pattern.search(text, max(0, at - 1), high):
            return found.end()
        if high >= len(text):
            return len(text)
    return None
