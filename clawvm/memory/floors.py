"""Finds the least of a hard-pinned memory page that every request must hold."""

from __future__ import annotations

import re

from clawvm.core.pages import PageType

_START = r"^[ \t{\"#*>-]{0,16}"
_GOAL = re.compile(_START + r"(goal|objective)\b.*", re.I | re.M)
_STEP = re.compile(_START + r"(current([ _-]?step)?|step|now)[\"*]*\s*:.*", re.I | re.M)
_OPEN_ITEM = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)]) \[ \].*", re.M)
_LONGEST_PARSED = 1_000_000


def floor_offsets(type: PageType, text: str) -> list[tuple[int, int]]:
    """Locate a plan's goal and current step if it names both, or else the whole text."""
    if type == "plan" and len(text) <= _LONGEST_PARSED:
        goal, step = _GOAL.search(text), _STEP.search(text) or _OPEN_ITEM.search(text)
        # A heading with its value on the next line says nothing on its own.
        if goal and step and all(re.search(r"[:\]][\s\"*]*\w", m[0]) for m in (goal, step)):
            return sorted({goal.span(), step.span()})
    return [(0, len(text))]
