"""Tells whether two texts are in nearly the same words."""

from __future__ import annotations

import re

# Numbers and ids are what changes from one reminder to the next.
_WORD = re.compile(r"\b[^\W\d]+\b")
_ALIKE = 0.6


def plain_words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) > _ALIKE * len(one | other)
