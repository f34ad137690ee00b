"""Detects which provider a request body is written for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from clawvm.formats.base import Json

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "document")
_RESPONSES_BLOCKS = ("input_text", "output_text", "input_image", "input_file")


def format_of(body: Json) -> str:
    """Return the name of a request body's format.

    The first sign decides. Plain text is valid for all three, and is taken as OpenAI's chat.
    """
    return next(_signs(body), "openai")


def _signs(body: Json) -> Iterator[str]:
    if "messages" not in body:
        yield "responses"
    if body.get("system") is not None:
        yield "anthropic"
    for message in _objects(body.get("messages")):
        if "role" not in message and "type" in message:
            yield "responses"
        if message.get("role") == "tool" or message.get("tool_calls"):
            yield "openai"
        for block in _objects(message.get("content")):
            if block.get("type") in _ANTHROPIC_BLOCKS or "source" in block:
                yield "anthropic"
            if block.get("type") in _RESPONSES_BLOCKS:
                yield "responses"
    if any("input_schema" in tool for tool in _objects(body.get("tools"))):
        yield "anthropic"


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
