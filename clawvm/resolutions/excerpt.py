"""Shrinking a message where it stands: an excerpt of its text, and calls without long values."""

from __future__ import annotations

from collections.abc import Callable

from clawvm.core.texts import to_json
from clawvm.resolutions.lines import Lines, parse_arguments

_SHORT_VALUE_CHARS = 120


def head_and_tail(lines: Lines, chars: int, gap: Callable[[int, int], str]) -> str:
    """Whole lines from both ends within `chars`, with `gap(first, last)` for those between."""
    if chars >= len(lines.text):
        return lines.text
    head = lines.at(chars * 2 // 3) - 1
    tail = max(head + 1, lines.at(len(lines.text) - (chars - lines.end(head)))) + 1
    tail = min(tail, len(lines) + 1)
    before = lines.slice(1, head)
    after = lines.slice(tail, len(lines))
    before += "\n" if before and not before.endswith("\n") else ""
    return before + gap(head + 1, tail - 1) + (f"\n{after}" if after else "")


def without_long_values(arguments: str, chars: int, absent: Callable[[int], str]) -> str:
    """Valid JSON in which each value is whole or plainly absent.

    Models imitate their own calls, so a believable prefix would teach them to cut files short.
    """
    if len(arguments) <= max(chars, _SHORT_VALUE_CHARS):
        return arguments
    values = parse_arguments(arguments)
    if values is not None:
        sizes = {key: len(to_json(value)) for key, value in values.items()}
        excess = len(to_json(values)) - chars
        for key in sorted(sizes, key=lambda key: -sizes[key]):
            if excess <= 0 or sizes[key] <= _SHORT_VALUE_CHARS:
                break
            values[key] = absent(sizes[key])
            excess -= sizes[key] - len(values[key])
        if len(shrunk := to_json(values)) <= max(chars, 8 * _SHORT_VALUE_CHARS):
            return shrunk
    return to_json({"arguments": absent(len(arguments))})
