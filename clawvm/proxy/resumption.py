"""Resumes a turn that Anthropic paused: the same request, then the blocks that it returned."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from clawvm.formats.base import Json
from clawvm.formats.content import blocks_of, role_of, without
from clawvm.turn.own_tools import OWN_TOOL_NAMES


def resumes(body: Json) -> bool:
    return isinstance(asked := body.get("resumption"), dict) and bool(asked.get("token"))


def spent(body: Json) -> Json:
    """Return the body for the rounds after the resumed one, to which its token does not apply."""
    return body | {"resumption": without(body["resumption"], "token")}


def messages_after(paused: list[Json], given: list[Json]) -> list[Json]:
    """Return the paused request's messages, followed by the reply that ends the client's."""
    earlier, _ = _split(paused)
    _, reply = _split(given)
    if len(reply) == 1:
        # The client's reply opens with what was said in our rounds, which the request holds.
        blocks = blocks_of(reply[0].get("content"))
        said = _said_in_rounds(earlier)
        for block in said:
            if blocks and _gist(blocks[0]) == _gist(block):
                blocks = blocks[1:]
        if said:
            reply = [reply[0] | {"content": blocks}] if blocks else []
    return [*earlier, *reply]


def joined(messages: list[Json]) -> list[Json]:
    """Make one reply of the parts that end a history, as the client will."""
    earlier, parts = _split(messages)
    blocks = [block for part in parts for block in blocks_of(part.get("content"))]
    return [*earlier, {"role": "assistant", "content": blocks}] if parts else messages


def _split(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """Split off the assistant's messages at the end."""
    count = len(list(takewhile(lambda each: role_of(each) == "assistant", reversed(messages))))
    return messages[: len(messages) - count], messages[len(messages) - count :]


def _said_in_rounds(messages: Sequence[Json]) -> list[Json]:
    """List the blocks that the client got of the rounds that end these messages."""
    said: list[Json] = []
    for reply in (each for each in reversed(messages) if each["role"] == "assistant"):
        blocks = blocks_of(reply["content"])
        called = {block["name"] for block in blocks if block["type"] == "tool_use"}
        if not called or not called <= OWN_TOOL_NAMES:
            break
        said[:0] = [block for block in blocks if block["type"] != "tool_use"]
    return said


def _gist(block: Json) -> list[object]:
    return [block.get(field) for field in ("type", "text", "signature", "data", "id")]
