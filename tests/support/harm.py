"""Checks that a request does no harm, knowing only the wire formats and ClawVM's label.

Generated histories spell what ClawVM cannot know with `x_`: a field's name, or a block's type.
"""

import json
from itertools import pairwise
from typing import NamedTuple

LABEL = "[ClawVM"
PROVIDER_FIELDS = ("reasoning_content", "extra_content")
# What any conversation has, and the system message that stored rules need.
PLAIN = {
    ("start", "system"),
    ("system", "user"),
    ("user", "assistant"),
    ("assistant", "user"),
    ("tool", "assistant"),
    ("user", "end"),
}


class Piece(NamedTuple):
    """A message, a tool result or a whole reply."""

    role: str
    items: list


def pieces_of(format, messages):
    pieces = []
    for message in messages:
        role, content = message.get("role"), message.get("content")
        if format == "anthropic" and role == "user" and isinstance(content, list):
            pieces += [Piece("tool", [b]) for b in content if b["type"] == "tool_result"]
            if rest := [block for block in content if block["type"] != "tool_result"]:
                pieces.append(Piece(role, [message | {"content": rest}]))
        elif message.get("type") == "function_call_output":
            pieces.append(Piece("tool", [message]))
        elif format == "responses" and role in (None, "assistant"):
            # A reply is several items, of which at most one is a message.
            last = pieces[-1] if pieces else Piece("", [])
            if last.role != "assistant" or (role and any("role" in item for item in last.items)):
                pieces.append(Piece("assistant", []))
            pieces[-1].items.append(message)
        else:
            pieces.append(Piece(role, [message]))
    return pieces


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects_in(inner)


def roles_of(format, messages):
    # Anthropic's results are user messages, so text may follow them.
    if format == "anthropic":
        return [message["role"] for message in messages]
    return [piece.role for piece in pieces_of(format, messages)]


def assert_no_new_shape(format, sent, history):
    """Rule 1: roles follow each other only as the caller's did, with or without system messages."""
    ours, theirs = roles_of(format, sent), roles_of(format, history)
    assert ours[1:].count("system") <= theirs[1:].count("system"), f"a system message more: {ours}"

    def neighbours(roles):
        spoken = [role for role in roles if role != "system"]
        return {pair for each in (roles, spoken) for pair in pairwise(["start", *each, "end"])}

    new = neighbours(ours) - neighbours(theirs) - PLAIN
    if "system" in theirs[1:]:
        # These stay when all that was between them has left.
        new.discard(("system", "system"))
    assert not new, f"new neighbours {new} in {ours}"

    if format == "openai":
        listed = [
            {m["role"] for m in messages if isinstance(m.get("content"), list)}
            for messages in (sent, history)
        ]
        assert listed[1] or not listed[0], "content in parts, where the caller sent only strings"


def unknowns_of(piece):
    found = []
    for each in objects_in(piece.items):
        if str(each.get("type")).startswith("x_"):
            found.append(each)
        names = [name for name in each if name.startswith("x_") or name in PROVIDER_FIELDS]
        found += [{name: each[name]} for name in sorted(names)]
    return json.dumps(found) if found else None


def call_ids_of(piece):
    names = ("id", "call_id", "tool_call_id", "tool_use_id")
    ids = (each.get(name, "") for each in objects_in(piece.items) for name in names)
    return tuple(each for each in ids if each.startswith("call_"))


def opening_text(piece):
    content = piece.items[0].get("content") or ""
    return content if isinstance(content, str) else content[0].get("text", "")


def assert_unknowns_kept(format, sent, history):
    """Rule 2: a piece is ClawVM's own, or has just the calls and unknowns of a caller's piece.

    The history must give each of its user messages and replies an unknown of its own.
    """

    def identity(piece):
        return piece.role, call_ids_of(piece), unknowns_of(piece)

    remaining = [identity(piece) for piece in pieces_of(format, history)]
    pieces = pieces_of(format, sent)
    for piece in pieces:
        role, calls, unknowns = found = identity(piece)
        if calls or unknowns:
            assert found in remaining, f"changed, moved or repeated: {piece}"
            del remaining[: remaining.index(found) + 1]
        else:
            assert role == "system" or opening_text(piece).startswith(LABEL), f"stripped: {piece}"

    # Without its unknowns, an ask that text of ours has joined would pass for our own.
    ask = [piece for piece in pieces_of(format, history) if piece.role == "user"][-1]
    assert identity(ask) in map(identity, pieces), f"the latest ask is changed or gone: {ask}"

    calls, results = (
        sorted(each for piece in pieces if piece.role == role for each in call_ids_of(piece))
        for role in ("assistant", "tool")
    )
    assert calls == results, "a unit was split"
