"""Anthropic Messages. Each tool result is a page of its own, though several share a message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from clawvm.core.layout import Edit, Load
from clawvm.core.pages import Role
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
from clawvm.formats.content import blocks_of, is_name, is_signed, need, without

# On a piece that continues the message of the piece before it, OURS holds where its blocks were.
_KNOWN_FIELDS = frozenset({"role", "content", MARK, OURS})
_OPENER = {"role": "user", "content": [{"type": "text", "text": "[ClawVM: start]"}]}
# A later system message must come between a user's message and a reply. These fill either gap.
_SPACERS = {
    ("assistant", "system"): {"role": "user", "content": blocks_of("[ClawVM: continue]")},
    ("system", "user"): {"role": "assistant", "content": blocks_of("[ClawVM: continue]")},
}
_ROOM_FOR_SPACERS = Thought("", 24)
_REMINDER = re.compile(
    r"\s*<system-reminder>(?:(?!</system-reminder>).)*+</system-reminder>\s*", re.S
)


class AnthropicMessages(Format):
    name = "anthropic"
    system_key = "system"
    call_id = re.compile(r"[A-Za-z0-9_-]+")
    most_marks = 4
    framing = Load(16, 400)  # With the opener and the cache marks.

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
        for index, message in enumerate(messages):
            blocks = blocks_of(message.get("content"))
            results = [at for at, block in enumerate(blocks) if block["type"] == "tool_result"]
            if not results or len(blocks) == 1:
                # A harness that keeps the last request sends our opener and spacers back.
                is_opener = not index and len(messages) > 1 and message == _OPENER
                if not is_opener and message not in _SPACERS.values():
                    yield index, message
                continue
            yield index, message | {"content": [blocks[results[0]]]}
            rest = sorted(set(range(len(blocks))).difference(results))
            for places in filter(None, (*([at] for at in results[1:]), rest)):
                yield (
                    index,
                    {"role": "user", "content": [blocks[at] for at in places], OURS: places},
                )

    def join(self, pieces: Sequence[Json]) -> list[Json]:
        messages: list[Json] = []
        for piece in pieces:
            if OURS in piece and messages and _result(messages[-1]):
                for at, block in zip(piece[OURS], piece["content"], strict=False):
                    messages[-1]["content"].insert(at, block)
            else:
                messages.append(without(piece, OURS))
        return messages

    def system_pieces(self, system: Any) -> list[Json]:
        common.check_content(system)
        blocks = [block for block in blocks_of(system) if not _is_blank(block)]
        return [{"role": "system", "content": [block], OURS: APART} for block in blocks]

    def request(self, pieces: list[Json]) -> tuple[Any, list[Json]]:
        leading = list(takewhile(lambda piece: piece["role"] == "system", pieces))
        messages: list[Json] = []
        takes_more = False
        for piece in pieces[len(leading) :]:
            continues, is_result = piece.pop(OURS, None), bool(_result(piece))
            if takes_more and (is_result or continues):
                messages[-1]["content"] += piece["content"]
            else:
                messages.append(piece)
            takes_more = is_result
        if messages and messages[0]["role"] != "user":
            messages.insert(0, json.loads(json.dumps(_OPENER)))
        _pair_server_tools(messages)
        system = [block for piece in leading for block in piece.get("content", ())]
        return system or None, list(_spaced(messages))

    def view(self, message: Json) -> View:
        fields = common.other_fields(message, _KNOWN_FIELDS) if not _is_response(message) else ""
        if result := _result(message):
            call = result["tool_use_id"]
            failed = bool(result.get("is_error")) or result.get("status") == "failed"
            view = View("tool", "", answers=call, unknown_fields=fields, failed=failed)
            return common.read_content(view, result.get("content"), _media)
        blocks = blocks_of(message.get("content"))
        calls = tuple(
            Call(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
            for block in blocks
            if block["type"] == "tool_use"
        )
        fleeting = message.get("clear_at") == "next_user_message"
        role: Role = "user" if fleeting else message["role"]
        aside = fleeting or (role == "user" and bool(blocks) and all(map(_is_reminder, blocks)))
        view = View(role, "", calls, unknown_fields=fields, aside=aside)
        if message["role"] == "system" and message.get(OURS) != APART:
            view = view._replace(reasoning=(_ROOM_FOR_SPACERS,))
        return common.read_content(view, [b for b in blocks if b["type"] != "tool_use"], _media)

    def identity(self, message: Json) -> Any:
        blocks = message.get("content", ())
        # A null among a call's arguments is a value like any other.
        same = [[*common.one_spelling(without(b, "input")), b.get("input")] for b in blocks]
        return [common.without_nulls(without(message, OURS) | {"content": None}), same]

    def outgoing(self, message: Json) -> tuple[Json, Marks]:
        """Always blocks, so that a message is spelled the same with and without a cache mark."""
        if _is_response(message):
            message = {"role": message["role"], "content": message["content"]}
        if not message.get("content") and message.get("output_config"):
            return message, []
        blocks = list(map(_hoist_marks, _without_blanks(blocks_of(message.get("content")))))
        blocks = list(map(_with_error_text, blocks))
        marks = common.marks_on(blocks)
        if isinstance(message.get(MARK), dict):
            marks.append((-1, message[MARK]))
        blocks = [without(block, MARK) for block in blocks]
        # A reply that was cut off can end in thinking, which the API refuses as it does no content.
        if not blocks or is_signed(blocks[-1]):
            blocks += blocks_of(common.EMPTY)
        return without(message, MARK) | {"content": blocks}, marks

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
            content = common.with_text(result.get("content"), text)
            return message | {"content": [result | {"content": content}]}
        blocks = blocks_of(message.get("content"))
        calls = [block for block in blocks if block["type"] == "tool_use"]
        if arguments:
            calls = [c | {"input": json.loads(a)} for c, a in zip(calls, arguments, strict=True)]
        return message | {"content": [*filter(is_signed, blocks), *blocks_of(text), *calls]}

    def bare(self, view: View) -> Json:
        if view.answers is not None:
            result = {"type": "tool_result", "tool_use_id": view.answers, "content": view.text}
            return {"role": "user", "content": [result]}
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}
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


def _is_response(message: Json) -> bool:
    """The API's whole reply, of which a request takes only the role and the content."""
    return message.get("type") == "message" and message["role"] == "assistant"


def _is_reminder(block: Json) -> bool:
    """Claude Code adds these beside results. They must not take the place of the user's request."""
    return block["type"] == "text" and bool(_REMINDER.fullmatch(block["text"]))


def _is_blank(block: Json) -> bool:
    return block["type"] == "text" and (not block["text"] or block["text"].isspace())


def _without_blanks(blocks: list[Json]) -> list[Json]:
    """The API refuses them."""
    return [block for block in blocks if not _is_blank(block)]


def _hoist_marks(block: Json) -> Json:
    """A mark inside a result moves to the result, where it outlasts shrinking."""
    if block["type"] != "tool_result" or not isinstance(inner := block.get("content"), list):
        return block
    marks = {MARK: found[-1][1]} if (found := common.marks_on(inner)) else {}
    return block | {"content": [without(each, MARK) for each in _without_blanks(inner)]} | marks


def _with_error_text(block: Json) -> Json:
    """The API refuses an error that says nothing, such as a command that failed silently."""
    silent = block["type"] == "tool_result" and block.get("is_error") and not block.get("content")
    return block | {"content": common.EMPTY} if silent else block


def _spaced(messages: list[Json]) -> Iterator[Json]:
    """A repack keeps system messages, but not the messages that were around them."""
    before = ""
    for message in messages:
        # One that only holds settings may stand anywhere.
        if blocks := message.get("content"):
            if spacer := _SPACERS.get((before, message["role"])):
                yield json.loads(json.dumps(spacer))
            before = "" if blocks[-1]["type"].endswith("_tool_result") else message["role"]
        yield message


def _pair_server_tools(messages: list[Json]) -> None:
    """A server tool's result can come a reply after its call, so one may be paged out alone."""
    replies = [message for message in messages if message["role"] == "assistant"]
    blocks = [b for reply in replies for b in reply["content"] if _server_call(b)]
    if not blocks:
        return
    called = {_server_call(block) for block in blocks if "tool_use_id" not in block}
    answered = {_server_call(block) for block in blocks if "tool_use_id" in block}
    answered.update(map(_server_call, replies[-1]["content"]))  # Those may still be running.
    if alone := {_server_call(block) for block in blocks} - (called & answered):
        for reply in replies:
            reply["content"] = [
                {"type": "text", "text": "[ClawVM: server tool omitted]"}
                if _server_call(block) in alone
                else block
                for block in reply["content"]
            ]


def _server_call(block: Json) -> str | None:
    if block["type"].endswith("_tool_use"):
        return str(block.get("id"))
    return str(block.get("tool_use_id")) if block["type"].endswith("_tool_result") else None


def _media(block: Json) -> Media | None:
    if block["type"] == "image":
        return media.image()
    source = block.get("source")
    if block["type"] == "document" and isinstance(source, dict):
        # A document of plain text is counted as the text that it is.
        as_text = source.get("type") in ("text", "content")
        return None if as_text else media.file(len(str(source.get("data") or "")))
    return None
