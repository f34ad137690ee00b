"""Tells which tools are in the model's context, where some are deferred until it asks for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

_DEFERRED = "defer_loading"
# The fields that lead from an Anthropic block to the tools that it loads.
_HOLDERS = {
    "tool_search_tool_result": "content",
    "tool_search_tool_search_result": "tool_references",
    "tool_addition": "tool",
    "non_standard": "value",  # LangChain's wrapper around any of them.
}


def is_deferred(tool: Any) -> bool:
    if not isinstance(tool, dict):
        return False
    # A gateway takes the flag on a chat tool or on its function.
    holders = (tool, tool.get("function"))
    return any(isinstance(each, dict) and each.get(_DEFERRED) is True for each in holders)


def in_context(tools: Sequence[Any]) -> list[Any]:
    """Return the tools without the deferred ones. A namespace keeps its name and description."""
    return [
        tool | {"tools": in_context(tool["tools"])} if _is_namespace(tool) else tool
        for tool in tools
        if not is_deferred(tool)
    ]


def loaded_by(blocks: Any) -> Iterator[str]:
    """Yield the names of the tools that these blocks refer to, which the provider writes out.

    OpenAI's `tool_search_output` holds the definitions themselves, and is counted as its text.
    """
    for block in blocks if isinstance(blocks, list) else [blocks]:
        kind = str(block.get("type")) if isinstance(block, dict) else ""
        if kind in _HOLDERS:
            yield from loaded_by(block.get(_HOLDERS[kind]))
        elif kind == "tool_reference":
            yield str(block.get("tool_name") or block.get("name"))


def _is_namespace(tool: Any) -> bool:
    named = isinstance(tool, dict) and tool.get("type") == "namespace"
    return named and isinstance(tool.get("tools"), list)
