"""Takes OpenAI's cache marks off content blocks, and puts them back.

A turn records them beside Anthropic's, so each has a tag that names its field.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.formats.base import BREAKPOINT, OURS, Json, Marks
from clawvm.formats.content import is_signed, without

_TAG = {OURS: BREAKPOINT}


def take(content: Any, start: int = 0) -> tuple[Any, Marks]:
    """Return the content without its breakpoints, and those, with blocks numbered from `start`."""
    if not isinstance(content, list) or not any(map(_has_one, content)):
        return content, []
    numbered = enumerate((block for block in content if not is_signed(block)), start)
    marks = [(at, block[BREAKPOINT] | _TAG) for at, block in numbered if _has_one(block)]
    return [without(block, BREAKPOINT) if _has_one(block) else block for block in content], marks


def is_breakpoint(value: Json) -> bool:
    """Tell whether a recorded mark is one of OpenAI's."""
    return value.get(OURS) == BREAKPOINT


def put(blocks: Sequence[Json], index: int, value: Json) -> None:
    """Put a breakpoint on the block at an index from `take`, or else on the last."""
    if markable := [block for block in blocks if not is_signed(block)]:
        markable[min(index, len(markable) - 1)][BREAKPOINT] = without(value, OURS)


def _has_one(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get(BREAKPOINT), dict)
