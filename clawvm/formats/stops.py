"""Reads why a reply stopped, to tell whether its tool calls may be run."""

from __future__ import annotations

from typing import Any

from clawvm.formats.providers import PROFILES

_DISCARDED = [each for profile in PROFILES.values() for each in profile.unfinished.items()]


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
    stopped = any(reply.get(field) in values for field, values in _DISCARDED)
    return stopped or discards_calls(reply.get("output"))
