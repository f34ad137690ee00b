"""Picks the lines of a log, and the values of JSON, that a note might show."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice, pairwise
from typing import Any

from clawvm.formats.base import Count
from clawvm.notes.extract.identifiers import json_values, mentions
from clawvm.notes.extract.parts import Line
from clawvm.notes.write.wording import listed_value
from clawvm.text.key_lines import FAILURE
from clawvm.text.labels import escape

_LONGEST_LINE = 240
_MOST_LINES = 80
_MOST_FAILURES = 4
_MOST_ALIKE = 2
_NUMBER = re.compile(r"\d+")
_MOST_VALUES = 1_500
_HAS_WORDS = re.compile(r"\w\w")


def telling_lines(text: str, count: Count, *, is_log: bool) -> list[Line]:
    """Returns, in order: failures with the next line, the last line, and those with new names."""
    lines = [line for line in text.splitlines() if len(line) <= _LONGEST_LINE]
    lines = list(dict.fromkeys(line.rstrip() for line in lines if _HAS_WORDS.search(line)))
    tells: dict[str, int] = {}
    if is_log and lines:
        distinct = {_NUMBER.sub("", line): line for line in lines[::-1] if FAILURE.search(line)}
        failures = list(distinct.values())[-_MOST_FAILURES:]
        causes = [after for line, after in pairwise(lines) if line in failures]
        tells = dict.fromkeys([*causes, lines[-1]], 1) | dict.fromkeys(failures, 2)
    seen: set[str] = set()
    found: list[Line] = []
    shapes: Counter[str] = Counter()
    for line in lines:
        shapes[shape := _NUMBER.sub("", line)] += 1
        if line in tells or (len(found) < _MOST_LINES and shapes[shape] <= _MOST_ALIKE):
            names = list(mentions(line))
            if line in tells or not seen.issuperset(names):
                seen.update(names)
                found.append(Line(line, count(f"{escape(line)}\n"), names, tells.get(line, 0)))
    return found


def keyed_values(value: Any, count: Count) -> list[Line]:
    """Returns each value that is an identifier, with its key."""
    values = islice(json_values(value).items(), _MOST_VALUES)
    return [Line(text, max(1, count(listed_value(text))), [text], key=key) for text, key in values]
