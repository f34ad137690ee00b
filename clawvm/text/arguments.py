"""Shrinks the arguments of a call that stays in the request as a call."""

from __future__ import annotations

from collections.abc import Callable

from clawvm.core.texts import to_json
from clawvm.text.lines import parse_arguments

_SHORT_VALUE_CHARS = 120


def without_long_values(arguments: str, chars: int, absent: Callable[[int], str]) -> str:
    """Returns valid JSON in which each value is whole or plainly absent.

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
