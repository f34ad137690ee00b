"""Compares two texts by lines, and the changed lines by words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile

from clawvm.engine.placements import Report

_LINES_AROUND = 3
# difflib can take cubic time. More lines or words than this are shown as replaced outright.
_MOST_MATCHED = 1_000
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)

_Run = tuple[bool, list[str], list[str]]
"""Whether it is a change, and its pieces in the old text and in the new."""


def differences(old: str, new: str) -> list[Report]:
    """List the lines to show. A line's `parts` are pairs of a text and whether to mark it."""
    if old == new:
        return []
    rows: list[Report] = []
    for changed, before, after in _runs(old.split("\n"), new.split("\n")):
        rows += _changed(before, after) if changed else _unchanged(before)
    return rows


def _runs(old: list[str], new: list[str]) -> Iterator[_Run]:
    """Cut two lists into runs that are the same in both, and runs that differ."""
    start = _in_common(old, new)
    end = _in_common(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    yield False, old[:start], old[:start]
    if max(len(before), len(after)) > _MOST_MATCHED:
        yield True, before, after
    else:
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
            yield tag != "equal", before[a:b], after[c:d]
    yield False, old[len(old) - end :], old[len(old) - end :]


def _in_common(old: list[str], new: list[str]) -> int:
    pairs = zip(old, new, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _unchanged(lines: list[str]) -> list[Report]:
    if (skipped := len(lines) - 2 * _LINES_AROUND) < 2:
        return _whole("same", lines)
    first, last = _whole("same", lines[:_LINES_AROUND]), _whole("same", lines[-_LINES_AROUND:])
    return [*first, {"kind": "skipped", "lines": skipped}, *last]


def _changed(before: list[str], after: list[str]) -> list[Report]:
    if len(before) != len(after) or len(before) > _MOST_MATCHED:
        return _whole("removed", before) + _whole("added", after)
    rows = []
    for old, new in zip(before, after, strict=True):
        runs = list(_runs(_WORDS.findall(old), _WORDS.findall(new)))
        rows.append({"kind": "removed", "parts": [("".join(a), mark) for mark, a, _ in runs if a]})
        rows.append({"kind": "added", "parts": [("".join(b), mark) for mark, _, b in runs if b]})
    return rows


def _whole(kind: str, lines: list[str]) -> list[Report]:
    return [{"kind": kind, "parts": [(line, False)]} for line in lines]
