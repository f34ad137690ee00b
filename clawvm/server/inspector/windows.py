"""Bounds on what one answer holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from clawvm.engine.placements import Report

T = TypeVar("T")

MOST_CHARS = 50_000


def window(items: Sequence[T], offset: int, limit: int) -> tuple[Sequence[T], Report]:
    """Return some of the items and their place in the whole. Past the end, the last of them."""
    offset = min(offset, max(0, len(items) - 1) // limit * limit)
    return items[offset : offset + limit], {"offset": offset, "limit": limit, "total": len(items)}


def excerpt(text: str, offset: int = 0) -> Report:
    shown, place = window(text, offset, MOST_CHARS)
    return place | {"text": shown}
