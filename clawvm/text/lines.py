"""Numbers a page's lines as markers and `memory_read` do, and parses JSON safely."""

from __future__ import annotations

import json
import math
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from clawvm.core.texts import to_json

# A longer line counts as several, so that every part of it can be reached.
LINE_CHARS = 500
_MOST_DEPTH = 200
_MOST_MATCHES = 5_000
_SCANNED_CHARS, _OVERLAP_CHARS = 250_000, 20_000
_LINE = re.compile(rf"[^\n]{{1,{LINE_CHARS}}}\n?|\n")
_ESCAPE = re.compile(r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\.")


class Lines:
    """A text's lines. Numbers count from 1, and ranges include both ends."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._ends = array("q", map(re.Match.end, _LINE.finditer(text)))
        self._matching: dict[re.Pattern[str], list[int]] = {}

    def __len__(self) -> int:
        return len(self._ends)

    def start(self, line: int) -> int:
        return self._ends[line - 2] if line > 1 else 0

    def end(self, line: int) -> int:
        return self._ends[line - 1] if line > 0 else 0

    def slice(self, first: int, last: int) -> str:
        return self.text[self.start(first) : self.end(last)] if first <= last else ""

    def at(self, offset: int) -> int:
        """Returns the line that holds this character, or past the end, the last line plus one."""
        return bisect_right(self._ends, offset) + 1

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        """Returns the lines of the first matches. It is cached, as a text is shrunk often."""
        if pattern not in self._matching:
            matches = islice(_matches(pattern, self.text), _MOST_MATCHES)
            self._matching[pattern] = [self.at(match.start()) for match in matches]
        return self._matching[pattern]


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Finds matches a stretch at a time, since one search holds the GIL until it ends."""
    start = 0
    while start < len(text):
        end = start + _SCANNED_CHARS
        for match in pattern.finditer(text, start, end + _OVERLAP_CHARS):
            if match.start() >= end:
                break
            start = match.end()
            yield match
        start = max(start, end)


def parse_json(text: str) -> Any:
    """Parses JSON, or returns None. A lone surrogate, which cannot be sent, becomes U+FFFD."""
    if "\\ud" in text or "\\uD" in text:
        text = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    # What only just parses would overflow the stack when it is written back from a deeper call.
    may_be_deep = text.count("[") + text.count("{") >= _MOST_DEPTH
    return None if may_be_deep and _nests_too_deeply(value) else value


def _finite(number: str) -> float | str:
    """Parses a number, but keeps one like 1e999 as text, since Infinity is not JSON."""
    return value if math.isfinite(value := float(number)) else number


# int refuses NaN and Infinity.
_DECODER = json.JSONDecoder(parse_constant=int, parse_float=_finite)


def _nests_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(_MOST_DEPTH):
        nests = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := list(chain.from_iterable(nests))):
            return False
    return True


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    """Parses a call's arguments. Returns None for raw text or broken JSON."""
    parsed = parse_json(arguments)
    return parsed if isinstance(parsed, dict) else None


def spell_call(name: str, arguments: str) -> str:
    """Spells a call with its strings unescaped, so that a file that it wrote reads as lines."""
    parsed = parse_arguments(arguments)
    if parsed is None:
        return f"call {name}\n{arguments}"
    lines = [f"call {name}"]
    for key, value in parsed.items():
        text = value if isinstance(value, str) else to_json(value)
        lines.append(f"{key}:\n{text}" if "\n" in text else f"{key}: {text}")
    return "\n".join(lines)
