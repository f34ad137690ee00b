"""Chooses the whole lines of a text that matter most for its kind."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from clawvm.text.kinds import Kind
from clawvm.text.lines import Lines

FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|[Ee]rror(?: \w+)?:|\w+(?:Error|Exception)\b|Traceback"
    r"|panic:|fatal:|[1-9]\d* failed|exit(?:ed with)? code:? [1-9])|\u2717|\u2718"
)
_DECLARATION = re.compile(
    r"^[ \d]{0,8}[\u2192\t|]?[ \t]{0,4}(?:(?:export|pub|public|private|async|default|static) ){0,3}"
    r"(?:def|class|func|function|fn|type|interface|struct|enum|impl|trait|#{1,4}) ",
    re.M,
)
_DIFF_HEADING = re.compile(r"^(?:\+\+\+ |@@ )", re.M)
_DIFF_CHANGE = re.compile(r"^[+-]", re.M)
_HIT_FILE = re.compile(r"^([^\s:]{1,300}):", re.M)
_HEADING = re.compile(r"^#{1,4} ", re.M)
_GAP_CHARS = len("\n[... lines -]\n")


def key_lines(lines: Lines, kind: Kind, chars: int) -> list[int]:
    """Returns the numbers of the lines to keep, within `chars` with a marker for each gap."""
    kept: set[int] = set()
    gap = _GAP_CHARS + 2 * len(str(len(lines)))
    left = chars - gap  # With nothing kept, the whole text is one gap.
    if left < 0:
        return []
    for share, wanted in _priorities(lines, kind):
        allowance = int(left * share)
        for line in wanted:
            if 0 < line <= len(lines) and line not in kept:
                # A line splits its gap in two, shortens it, or closes it.
                joins = (line == 1 or line - 1 in kept) + (line == len(lines) or line + 1 in kept)
                cost = lines.end(line) - lines.start(line) + gap * (1 - joins)
                if cost > allowance:
                    break
                kept.add(line)
                allowance -= cost
                left -= cost
    return sorted(kept)


def runs_of(numbers: Iterable[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1] = runs[-1][0], number
        else:
            runs.append((number, number))
    return runs


def _priorities(lines: Lines, kind: Kind) -> list[tuple[float, Iterable[int]]]:
    """Lists the lines to take in turn, each group with its share of what is still left."""
    head, tail = range(1, len(lines) + 1), range(len(lines), 0, -1)
    matching = lines.matching
    match kind:
        case "source":
            return [(0.3, matching(_DECLARATION)), (0.05, tail), (1, head)]
        case "diff":
            return [(0.3, matching(_DIFF_HEADING)), (0.8, matching(_DIFF_CHANGE)), (1, head)]
        case "search":
            return [(0.7, _first_hit_of_each_file(lines)), (0.1, tail), (1, head)]
        case "log":
            failures = _distinct(lines, matching(FAILURE))
            context = chain.from_iterable((n + 1, n - 1, n + 2, n + 3) for n in failures)
            return [(0.5, failures), (0.5, tail), (0.6, context), (0.7, head), (1, tail)]
    return [(0.2, matching(_HEADING)), (0.7, head), (1, tail), (1, head)]


def _distinct(lines: Lines, numbers: Iterable[int]) -> list[int]:
    """Keeps one of the lines that differ only in digits, so that a flood hides nothing."""
    first: dict[str, int] = {}
    for number in numbers:
        first.setdefault(re.sub(r"\d+", "", lines.slice(number, number)), number)
    return list(first.values())


def _first_hit_of_each_file(lines: Lines) -> Iterator[int]:
    seen = set()
    for match in _HIT_FILE.finditer(lines.text):
        if match[1] not in seen:
            seen.add(match[1])
            yield lines.at(match.start())
