"""Finds Claude's signed thinking in the fields where gateways to Chat Completions carry it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.formats.base import Json
from clawvm.formats.content import blocks_of, is_signed, without

_BLOCKS = "thinking_blocks"  # LiteLLM's
_DETAILS = "reasoning_details"  # OpenRouter's, which also carries other vendors' reasoning
_CLAUDE = "anthropic-claude"


def taken_out(message: Json) -> tuple[Json, Sequence[Json]]:
    """Return the message without such thinking, and the thinking as Claude's own blocks."""
    if message["role"] != "assistant":
        return message, ()
    blocks, details = message.get(_BLOCKS), message.get(_DETAILS)
    if isinstance(blocks, list) and blocks and all(map(is_signed, blocks)):
        return without(message, _BLOCKS), blocks
    # A gateway carries it in one place.
    if not isinstance(details, list) or any(map(is_signed, blocks_of(message.get("content")))):
        return message, ()
    claudes = [each | {"thinking": each.get("text")} for each in details if _is_claudes(each)]
    if not any(each.get("signature") or each.get("data") for each in claudes):
        return message, ()
    others = [each for each in details if not _is_claudes(each)]
    return message | {_DETAILS: others} if others else without(message, _DETAILS), claudes


def _is_claudes(detail: Any) -> bool:
    if not isinstance(detail, dict):
        return False
    named = detail.get("format")
    return str(named).startswith(_CLAUDE) if named else bool(detail.get("signature"))
