"""Finds the identifiers in a text: paths, symbols and ids, which a model cannot guess again."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import Any

from clawvm.text.small_json import leaves

# The lookahead, and an empty branch in place of `?`, only save time: a third of it.
_CANDIDATE = re.compile(
    r"(?=[\w#/~.])(?:https?://|(?<![\w)\]<])[#/~.]{1,3}|)\w[\w#@./-]{2,200}\w", re.ASCII
)
_NOT_A_PLAIN_WORD = re.compile(r"[\d_./]|[a-z][A-Z]")
_MEASURE = re.compile(r"\d+\.\d+[a-z]{0,2}|\d{1,4}([.-]\d{1,4})?[a-z]{0,2}")
_JSON_KEY_CHARS = 80
_MOST_LEAVES = 20_000
_WHOLE_VALUE_CHARS = 120


def candidates(text: str) -> list[str]:
    """Returns every identifier, and plain words too. It is quicker than `mentions`."""
    return _CANDIDATE.findall(text)


def mentions(text: str) -> Counter[str]:
    """Counts how often the text mentions each identifier."""
    found = Counter(candidates(text))
    return Counter({name: n for name, n in found.items() if _is_identifier(name)})


def identifiers(text: str) -> set[str]:
    """Returns all that a model could make up: `mentions`, and short numbers and ids too."""
    return {*mentions(text), *re.findall(r"(?:(?<!\w)-)?\b\w*\d(?:[.,]\d|\w)*", text, re.ASCII)}


def json_values(value: Any) -> dict[str, str]:
    """Maps each value that is one word with an identifier in it to its key."""
    keys: dict[str, str] = {}
    for key, leaf in islice(leaves(value), _MOST_LEAVES):
        text = str(leaf).strip() if isinstance(leaf, str | int) else ""
        if len(text) <= _WHOLE_VALUE_CHARS and len(text.split()) == 1 and mentions(text):
            keys.setdefault(text, key[:_JSON_KEY_CHARS])
    return keys


def _is_identifier(word: str) -> bool:
    return bool(_NOT_A_PLAIN_WORD.search(word)) and not _MEASURE.fullmatch(word)
