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
# These say nothing by themselves: hashes, numbers, dates, versions.
_OPAQUE = re.compile(r"[#v]?[\dA-Fa-f./TZ-]+|\d[\d.]*[a-z]{1,2}")
_MEASURE = re.compile(r"\d+\.\d+[a-z]{0,2}|\d{1,4}([.-]\d{1,4})?[a-z]{0,2}")
_WORDS_BEFORE = re.compile(r"(?:[A-Za-z_\"][\w\"-]*[ :=#]{1,3}){1,2}[\"'`(*]{0,2}$")
_WORDS_AFTER = re.compile(r"(?:[ :\]]{1,3}[^\s]{1,24}){1,4}")
_KEY_CHARS = 32
_JSON_KEY_CHARS = 80
_MOST_LEAVES = 20_000
_WHOLE_VALUE_CHARS = 120
_MOST_TRIES = 50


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


def with_key(name: str, text: str) -> str | None:
    """Returns a name as it is shown: an opaque one with the words beside it, or not at all."""
    if not _OPAQUE.fullmatch(name):
        return name
    if (at := _first_alone(name, text)) < 0:
        return None
    if before := _WORDS_BEFORE.search(text, max(0, at - _KEY_CHARS), at):
        return before[0].rstrip("\"'`(*") + name
    after = _WORDS_AFTER.match(text, at + len(name))
    return name + after[0] if after else None


def json_names(value: Any) -> dict[str, str]:
    """Maps each identifier among the values to its key. Part of a value never passes for all."""
    keys: dict[str, str] = {}
    for key, leaf in islice(leaves(value), _MOST_LEAVES):
        if isinstance(leaf, str | int):
            text, key = str(leaf), key[:_JSON_KEY_CHARS]
            found = list(filter(_is_identifier, _CANDIDATE.findall(text)))
            if found and len(text) <= _WHOLE_VALUE_CHARS and len(text.split()) == 1:
                keys.setdefault(text.strip(), key)
            else:
                for name in found:
                    keys.setdefault(name, f"{key} mentions")
    return keys


def _first_alone(name: str, text: str) -> int:
    """Finds a name outside any longer id, whose key it would otherwise take."""
    at = text.find(name)
    for _ in range(_MOST_TRIES):
        end = at + len(name)
        if at < 0 or not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            return at
        at = text.find(name, end)
    return -1


def _is_identifier(word: str) -> bool:
    return bool(_NOT_A_PLAIN_WORD.search(word)) and not _MEASURE.fullmatch(word)
