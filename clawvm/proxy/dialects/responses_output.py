"""What the client of a Responses request sees of the provider's response."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from clawvm.formats.base import Json
from clawvm.formats.responses_items import TEXT_ARGUMENTS
from clawvm.turn.own_tools import OWN_TOOL_NAMES


def is_ours(item: Json, ours: Collection[str]) -> bool:
    return item.get("type") in TEXT_ARGUMENTS and item.get("name") in ours


def shown_items(output: Sequence[Json], ours: Collection[str], *, messages: bool) -> list[Json]:
    """Leave out our calls, and perhaps messages. The API wants reasoning to go with its item."""
    shown, keeps = [], True
    for item in reversed(output):
        if item["type"] != "reasoning":
            keeps = not is_ours(item, ours) and (messages or item["type"] != "message")
        if keeps:
            shown.append(item)
    return shown[::-1]


def as_asked(body: Json, response: Json) -> Json:
    """Return the response with the client's settings, where it repeats those that we sent."""
    own: Json = {}
    if tools := response.get("tools"):
        theirs = [tool.get("name") for tool in body.get("tools") or ()]
        added = [name for name in OWN_TOOL_NAMES if name not in theirs]
        own["tools"] = [tool for tool in tools if tool.get("name") not in added]
    if response.get("instructions") and not body.get("prompt"):
        own["instructions"] = body.get("instructions")
    if response.get("tool_choice") == "none":
        own["tool_choice"] = body.get("tool_choice") or "auto"
    return response if all(response[key] == own[key] for key in own) else response | own
