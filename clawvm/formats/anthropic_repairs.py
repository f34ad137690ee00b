"""Mends what Anthropic's API would refuse, in the outgoing copy of a request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clawvm.formats import content as common
from clawvm.formats.base import MARK, SPACER, Json
from clawvm.formats.content import blocks_of, is_blocks, without
from clawvm.formats.plain import plain

OPENER = {"role": "user", "content": [{"type": "text", "text": "[ClawVM: start]"}]}
# A later system message must come between a user's message and a reply. These fill either gap.
SPACERS = {
    ("assistant", "system"): {"role": "user", "content": blocks_of(SPACER)},
    ("system", "user"): {"role": "assistant", "content": blocks_of(SPACER)},
}
_SUMMARISED_HERE = blocks_of("[ClawVM: the summary above was written here]")
_ERROR = "[error]"
_HOLD_BLOCKS = ("tool_result", "search_result", "document")
_COMMON_BLOCKS = frozenset({"text", "tool_use", "thinking"})


def valid_blocks(blocks: list[Json]) -> list[Json]:
    """Return the content blocks as the API accepts them."""
    return [_with_valid_error(_hoist_marks(block)) for block in _without_blanks(blocks)]


def valid_messages(messages: list[Json]) -> list[Json]:
    """Mend a request's messages in place, and return them with any opener and spacers."""
    if messages and messages[0]["role"] != "user":
        messages.insert(0, plain(OPENER))
    _pair_server_tools(messages)
    return list(_spaced(messages))


def is_summary(block: Json) -> bool:
    """Tell whether a block is a compaction that succeeded."""
    return bool(block["type"] == "compaction" and block.get("content"))


def without_summary(message: Json) -> Json:
    rest = [block for block in message["content"] if not is_summary(block)]
    return message | {"content": rest or plain(_SUMMARISED_HERE)}


def with_summary_first(messages: list[Json]) -> list[Json]:
    """Move the last compaction block to the very start. The API ignores all that precedes it."""
    holders = [at for at, m in enumerate(messages) if any(map(is_summary, m.get("content", ())))]
    if not holders:
        return messages
    holder = messages[at := holders[-1]]
    *_, summary = filter(is_summary, holder["content"])
    before = [] if messages[:at] == [OPENER] else messages[:at]
    if not before and holder["content"][0] is summary:
        return messages[at:]
    after = [without_summary(holder), *messages[at + 1 :]]
    if after[-1]["content"] == _SUMMARISED_HERE:
        after.pop()  # The model would go on from those words.
    return list(_spaced([{"role": holder["role"], "content": [summary]}, *before, *after]))


def repaired_alike(before: Sequence[Json], after: Sequence[Json], same: int) -> int:
    """Count the `same` messages that open both lists are still the same once valid."""
    if differing := _unpaired(before) ^ _unpaired(after):
        for index, message in enumerate(before[:same]):
            if not differing.isdisjoint(map(_server_call, message.get("content", ()))):
                return index
    return same


def _is_blank(block: Json) -> bool:
    return block["type"] == "text" and not str(block.get("text")).strip()


def _without_blanks(blocks: list[Json]) -> list[Json]:
    """Drop what the API refuses: blank text, and thinking cut off before its signature."""
    return [
        b
        for b in blocks
        if not _is_blank(b) and (b["type"] != "thinking" or b.get("signature") != "")
    ]


def _hoist_marks(block: Json) -> Json:
    """Move a mark inside a block to the block, where it is counted and outlasts shrinking."""
    holder = block.get("source") if block["type"] == "document" else block
    if not isinstance(holder, dict) or block["type"] not in _HOLD_BLOCKS:
        return block
    if not is_blocks(inner := holder.get("content")):
        return block
    inner = list(map(_hoist_marks, _without_blanks(inner)))
    marks = {MARK: found[-1][1]} if (found := common.marks_on(inner)) else {}
    emptied = {"content": [without(each, MARK) for each in inner]}
    return block | (emptied if holder is block else {"source": holder | emptied}) | marks


def _with_valid_error(block: Json) -> Json:
    """Mend a failed tool result.

    The API refuses an error that says nothing, or that holds anything but text.
    """
    if block["type"] != "tool_result" or not block.get("is_error"):
        return block
    if not (content := block.get("content")):
        return block | {"content": common.EMPTY}
    if is_blocks(content) and any(each["type"] != "text" for each in content):
        return without(block, "is_error") | {"content": [*blocks_of(_ERROR), *content]}
    return block


def _spaced(messages: list[Json]) -> Iterator[Json]:
    """Put a spacer beside each system message that needs one.

    A repack keeps system messages, but not the messages that were around them.
    """
    before = ""
    for message in messages:
        # One that only holds settings may stand anywhere.
        if blocks := message.get("content"):
            if spacer := SPACERS.get((before, message["role"])):
                yield plain(spacer)
            before = "" if blocks[-1]["type"].endswith("_tool_result") else message["role"]
        yield message


def _pair_server_tools(messages: list[Json]) -> None:
    if alone := _unpaired(messages):
        for reply in (message for message in messages if message["role"] == "assistant"):
            reply["content"] = [
                {"type": "text", "text": "[ClawVM: server tool omitted]"}
                if _server_call(block) in alone
                else block
                for block in reply["content"]
            ]


def _unpaired(messages: Sequence[Json]) -> set[str | None]:
    """Return the ids of server tool calls that lack their call or their result.

    A server tool's result can come a reply after its call, so one may be paged out alone.
    """
    blocks = [
        block
        for message in messages
        if message["role"] == "assistant"
        for block in message["content"]
        if block["type"] not in _COMMON_BLOCKS and _server_call(block)
    ]
    called = {_server_call(block) for block in blocks if "tool_use_id" not in block}
    answered = {_server_call(block) for block in blocks if "tool_use_id" in block}
    return (answered - called) | (called - answered - _running(messages))


def _running(messages: Sequence[Json]) -> set[str | None]:
    """Return the server calls that the API will carry on with.

    Anything but tool results ends them.
    """
    for message in reversed(messages):
        blocks = message.get("content", ())
        if message["role"] == "assistant":
            callers = [b["caller"] for b in blocks if isinstance(b.get("caller"), dict)]
            return {*map(_server_call, blocks), *(str(each.get("tool_id")) for each in callers)}
        if any(block["type"] != "tool_result" for block in blocks):
            break
    return set()


def _server_call(block: Json) -> str | None:
    if block["type"].endswith("_tool_use"):
        return str(block.get("id"))
    return str(block.get("tool_use_id")) if block["type"].endswith("_tool_result") else None
