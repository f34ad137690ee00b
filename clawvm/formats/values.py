"""Finds the text in a JSON value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def leaves(value: Any) -> Iterator[str]:
    """Yield every string, number and constant in a value, however deep, without the keys."""
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict(fields):
                waiting += fields.values()
            case list(items):
                waiting += items
            case leaf:
                yield str(leaf)
