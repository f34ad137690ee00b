"""Reads why a reply stopped, to tell whether its tool calls may be run."""

from __future__ import annotations

from typing import Any

# For each field that says how a reply ended, the values that mean refused, failed or cut off.
_DISCARDED = {
    # Anthropic: those on which its SDK's tool runner runs no calls.
    "stop_reason": (
        "max_tokens",
        "model_context_window_exceeded",
        "refusal",
        "schema_enforcement_failed",
        "server_timeout",
    ),
    # Chat Completions. The last three are OpenRouter's, Mistral's and DeepSeek's.
    "finish_reason": (
        "length",
        "content_filter",
        "error",
        "model_length",
        "insufficient_system_resource",
    ),
    # Responses, on the response and on each of its items.
    "status": ("incomplete", "failed", "cancelled"),
}


def discards_calls(reply: Any) -> bool:
    """Tell whether a reply, in any format, shows that none of its calls may be run.

    A call that was cut off can still be well formed, so its arguments do not tell.
    """
    if isinstance(reply, list):
        # A provider's own tool, such as a web search, can fail in a reply that is whole.
        return any(isinstance(item, dict) and item.get("status") == "incomplete" for item in reply)
    if not isinstance(reply, dict):
        return False
    if isinstance(choices := reply.get("choices"), list) and choices:
        return discards_calls(choices[0])
    stopped = any(reply.get(field) in values for field, values in _DISCARDED.items())
    return stopped or discards_calls(reply.get("output"))
