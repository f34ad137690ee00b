"""Handles Anthropic Messages. Each tool result is a page, though several share a message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

from clawvm.core.layout import Edit, Footprint
from clawvm.core.pages import Role
from clawvm.formats import anthropic_repairs as repairs
from clawvm.formats import content as common
from clawvm.formats import media
from clawvm.formats.base import (
    APART,
    MARK,
    OURS,
    Call,
    Format,
    Json,
    Marks,
    Media,
    Thought,
    ToolSpec,
    View,
)
from clawvm.formats.content import blocks_of, is_blocks, is_name, is_signed, need, without
from clawvm.formats.messages import Message
from clawvm.formats.providers import ANTHROPIC, ANTHROPIC_BILLING

# On a piece that continues the message of the piece before it, OURS holds where its blocks were.
# On several replies made one, it holds each of them, with the number of its blocks for content.
_KNOWN_FIELDS = frozenset({"role", "content", MARK, OURS})
_ATTACHED = ("image", "document", "search_result")
"""Blocks that nothing else in their message depends on, so that a marker can stand for them."""
_TAKE_MARKS = ("text", "tool_use", "tool_result", *_ATTACHED)
_TOOLSET = "toolset_name"
_ROOM_FOR_SPACERS = Thought("", 24)


class AnthropicMessages(Format):
    name = "anthropic"
    system_key = "system"
    call_id = re.compile(ANTHROPIC.call_id)
    most_marks = ANTHROPIC.most_marks
    system_is_blocks = results_are_users = has_spacers = summary_hides_earlier = True
    framing = Footprint(16, 400)  # With the opener and the cache marks.

    def check(self, message: Any) -> None:
        common.check_object(message)
        common.check_role(message, ("user", "assistant", "system"))
        need(not message.get("tool_calls"), "it is in OpenAI's format, not Anthropic's")
        role, content = message["role"], message.get("content")
        need("content" in message or role == "system", "it has no content")
        common.check_content(content)
        for index, block in enumerate(blocks_of(content)):
            place = f"content block {index}"
            if block["type"] == "tool_use":
                need(role == "assistant", f"{place} is a tool_use in a {role} message")
                named = is_name(block.get("id")) and is_name(block.get("name"))
                need(named, f"{place} has no valid id and name")
                need(isinstance(block.get("input"), dict), f"{place} needs an object as input")
            elif block["type"] == "tool_result":
                need(role == "user", f"{place} is a tool_result in a {role} message")
                need(is_name(block.get("tool_use_id")), f"{place} has no valid tool_use_id")
                common.check_content(block.get("content"))

    def split(self, messages: Sequence[Json]) -> Iterator[tuple[int, Json]]:
        pieces: list[tuple[int, Json]] = []
        opener_at = int(bool(messages) and self.has_summary(messages[0]))
        for index, message in enumerate(messages):
            if pieces and (merged := self.merged(pieces[-1][1], message)):
                pieces[-1] = pieces[-1][0], merged
            # A harness that keeps the last request sends our opener and spacers back.
            elif message not in repairs.SPACERS.values() and (
                index != opener_at or len(messages) == 1 or message != repairs.OPENER
            ):
                pieces += ((index, piece) for piece in _one_for_each_result(message))
        return iter(pieces)

    def merged(self, piece: Json, following: Json) -> Json | None:
        """Merge a reply that makes calls with the reply after it.

        The API reads replies in a row as one, so results may follow the last of them.
        """
        if not piece["role"] == following["role"] == "assistant":
            return None
        first, second = piece["content"], following["content"]
        if not (isinstance(first, list) and isinstance(second, list)):
            return None
        if not any(block["type"] == "tool_use" for block in first):
            return None
        shells = [
            shell
            for each in (piece, following)
            for shell in each.get(OURS) or [each | {"content": len(each["content"])}]
        ]
        return {"role": "assistant", "content": first + second, OURS: shells}

    def join(self, pieces: Sequence[Json]) -> list[Json]:
        messages: list[Json] = []
        for piece in pieces:
            if OURS in piece and piece["role"] == "assistant":
                blocks = iter(piece["content"])
                messages += (
                    m | {"content": list(islice(blocks, m["content"]))} for m in piece[OURS]
                )
            elif OURS in piece and messages and _result(messages[-1]):
                for at, block in zip(piece[OURS], piece["content"], strict=False):
                    messages[-1]["content"].insert(at, block)
            else:
                messages.append(without(piece, OURS))
        return messages

    def system_pieces(self, system: Any) -> list[Json]:
        common.check_content(system)
        blocks = repairs.valid_blocks(blocks_of(system))
        return [{"role": "system", "content": [block], OURS: APART} for block in blocks]

    def request(self, pieces: list[Json]) -> tuple[Any, list[Json]]:
        leading = list(takewhile(lambda piece: piece["role"] == "system", pieces))
        messages: list[Json] = []
        takes_more = False
        for piece in pieces[len(leading) :]:
            continues, is_result = piece.pop(OURS, None), bool(_result(piece))
            if takes_more and (is_result or (continues and piece["role"] == "user")):
                messages[-1]["content"] += piece["content"]
            else:
                messages.append(piece)
            takes_more = is_result
        system = [block for piece in leading for block in piece.get("content", ())]
        return system or None, repairs.valid_messages(messages)

    def has_summary(self, message: Json) -> bool:
        return any(map(repairs.is_summary, blocks_of(message.get("content"))))

    def without_summary(self, message: Json) -> Json:
        return repairs.without_summary(message)

    def with_summary_first(self, messages: list[Json]) -> list[Json]:
        return repairs.with_summary_first(messages)

    def same_in_request(
        self, before: Sequence[Message], after: Sequence[Message], same: int
    ) -> int:
        if not any(message.view.unknown_blocks for message in before):
            return same
        old, new = ([message.outgoing for message in each] for each in (before, after))
        return repairs.repaired_alike(old, new, same)

    def view(self, message: Json) -> View:
        fields = common.other_fields(message, _KNOWN_FIELDS) if not _is_response(message) else ""
        if result := _result(message):
            call = result["tool_use_id"]
            failed = bool(result.get("is_error")) or result.get("status") == "failed"
            view = View("tool", "", answers=call, unknown_fields=fields, failed=failed)
            if toolset := _toolset(result):
                view = view._replace(call_kind=toolset)
            return common.read_content(view, result.get("content"), _media)
        blocks = blocks_of(message.get("content"))
        calls = tuple(
            Call(b["id"], b["name"], json.dumps(b["input"], ensure_ascii=False), _toolset(b))
            for b in blocks
            if b["type"] == "tool_use"
        )
        fleeting = message.get("clear_at") == "next_user_message"
        role: Role = "user" if fleeting else message["role"]
        view = View(role, "", calls, unknown_fields=fields, aside=fleeting)
        if message["role"] == "system" and message.get(OURS) != APART:
            view = view._replace(reasoning=(_ROOM_FOR_SPACERS,))
        return common.read_content(view, [b for b in blocks if b["type"] != "tool_use"], _media)

    def identity(self, message: Json) -> Any:
        blocks = message.get("content", ())
        # A null among a call's arguments is a value like any other.
        same = [[*common.one_spelling(without(b, "input")), b.get("input")] for b in blocks]
        return [common.without_nulls(without(message, OURS) | {"content": None}), same]

    def outgoing(self, message: Json) -> tuple[Json, Marks]:
        """Return the message as the API accepts it, and the cache marks taken off it.

        Its content is always blocks, so that it is spelled the same with and without a cache mark.
        """
        if _is_response(message):
            message = {"role": message["role"], "content": message["content"]}
        if not message.get("content") and message.get("output_config"):
            return message, []
        blocks = repairs.valid_blocks(blocks_of(message.get("content")))
        marks = common.marks_on(blocks)
        if isinstance(message.get(MARK), dict):
            marks.append((-1, message[MARK]))
        blocks = [without(block, MARK) for block in blocks]
        # A reply that was cut off can end in thinking, which the API refuses as it does no content.
        if not blocks or is_signed(blocks[-1]):
            blocks += blocks_of(common.EMPTY)
        return without(message, MARK) | {"content": blocks}, marks

    def refuses_mark(self, holder: Json) -> bool:
        if any(holder.get(field) == value for field, value in ANTHROPIC.no_mark_with.items()):
            return True
        if not (blocks := holder.get("content") if "role" in holder else None):
            return "role" in holder
        kind = blocks[-1]["type"]
        return kind not in _TAKE_MARKS and not kind.endswith(("_tool_use", "_tool_result"))

    def mark(self, message: Json, block: int, value: Json) -> None:
        common.put_mark(message.get("content", ()), block, value)

    def edited(self, message: Json, edit: Edit) -> Json:
        ids, blocks = iter(edit.ids), []
        for block in message["content"]:
            field = {"tool_use": "id", "tool_result": "tool_use_id"}.get(block["type"])
            if field and edit.ids:
                blocks.append(block | {field: next(ids)})
            elif not (edit.unsigned and is_signed(block)):
                blocks.append(block)
        return message | {"content": blocks}

    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        if result := _result(message):
            content = common.with_text(result.get("content"), text, _is_attached)
            return message | {"content": [result | {"content": content}]}
        blocks = blocks_of(common.with_text(message.get("content"), text, _is_attached))
        if arguments:
            inputs = map(json.loads, arguments)
            blocks = [b | {"input": next(inputs)} if b["type"] == "tool_use" else b for b in blocks]
        return message | {"content": blocks}

    def bare(self, view: View) -> Json:
        if view.answers is not None:
            result: Json = {"type": "tool_result", "tool_use_id": view.answers}
            result |= {"content": view.text} | _in_toolset(view.call_kind)
            # A toolset prescribes the blocks of a success, but an error is always text.
            if view.call_kind and (view.failed or view.unknown_blocks):
                result["is_error"] = True
            return {"role": "user", "content": [result]}
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}
            | _in_toolset(c.kind)
            for c in view.calls
        ]
        return {"role": view.role, "content": [*blocks_of(view.text), *calls]}

    def attachment(self, label: str, message: Json) -> Json:
        blocks = blocks_of((_result(message) or message).get("content"))
        return {"role": "user", "content": [*blocks_of(label), *filter(_media, blocks)]}

    def tool_name(self, tool: Json) -> str | None:
        return tool["name"] if isinstance(tool.get("name"), str) else None

    def declare(self, spec: ToolSpec) -> Json:
        return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}


def _result(message: Json) -> Json | None:
    content = message.get("content")
    first = content[0] if isinstance(content, list) and content else None
    return first if first and first["type"] == "tool_result" else None


def _toolset(block: Json) -> str:
    return block[_TOOLSET] if is_name(block.get(_TOOLSET)) else ""


def _in_toolset(toolset: str) -> Json:
    return {_TOOLSET: toolset} if toolset else {}


def _is_attached(block: Json) -> bool:
    return block["type"] in _ATTACHED


def _one_for_each_result(message: Json) -> Iterator[Json]:
    blocks = blocks_of(message.get("content"))
    results = [at for at, block in enumerate(blocks) if block["type"] == "tool_result"]
    if not results or len(blocks) == 1:
        yield message
        return
    yield message | {"content": [blocks[results[0]]]}
    rest = sorted(set(range(len(blocks))).difference(results))
    for places in filter(None, (*([at] for at in results[1:]), rest)):
        yield {"role": "user", "content": [blocks[at] for at in places], OURS: places}


def _is_response(message: Json) -> bool:
    """Tell whether this is the API's whole reply, of which a request takes role and content."""
    return message.get("type") == "message" and message["role"] == "assistant"


def _media(block: Json) -> Media | None:
    source = block.get("source")
    if block["type"] == "image":
        return media.image(ANTHROPIC_BILLING, isinstance(source, dict) and source.get("data"))
    if block["type"] == "document" and isinstance(source, dict):
        inner = source["content"] if is_blocks(source.get("content")) else []
        if images := [item for each in inner if each["type"] == "image" and (item := _media(each))]:
            text = sum(len(str(each.get("text", "")).encode()) for each in inner)
            return media.document(images, text)
        # A document of plain text is counted as the text that it is.
        as_text = source.get("type") in ("text", "content")
        return None if as_text else media.file(ANTHROPIC_BILLING, source.get("data"))
    return None
