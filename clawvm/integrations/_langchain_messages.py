"""LangChain's messages as entries, and back."""

from __future__ import annotations

from typing import Any
from weakref import ref

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from clawvm.core.pages import Role
from clawvm.core.texts import to_json
from clawvm.formats.base import BREAKPOINT, MARK, Call, Json
from clawvm.integrations._conversions import Conversions
from clawvm.integrations._entries import ChatEntry, EntryPart, jsonable, media_block, thinking_block
from clawvm.text.lines import parse_arguments

# Providers repeat a call among the content blocks. This is where each keeps its arguments.
_ARGUMENTS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
_REASONING_KEYS = ("reasoning", "reasoning_content")
_REASONING_BLOCKS = (*_REASONING_KEYS, "thinking")
_MEDIA_BLOCKS = ("image", "audio", "video", "file", "document", "media")
_CHAT_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}


def _entry(message: BaseMessage) -> ChatEntry:
    content, source = message.content, ref(message)
    blocks = content if isinstance(content, list) else [content] if content else []
    if isinstance(message, AIMessage):
        return ChatEntry("assistant", _reply_pieces(message, blocks), source)
    pieces = [_piece(block) for block in blocks]
    if isinstance(message, ToolMessage):
        return ChatEntry("tool", pieces, source, message.tool_call_id, message.status == "error")
    role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "")
    return ChatEntry(_CHAT_ROLES.get(role, "user"), pieces, source)


to_entries = Conversions[BaseMessage](lambda message: [_entry(message)]).entries


def to_message(entry: ChatEntry) -> BaseMessage:
    message: BaseMessage = entry.native
    if not entry.edited:
        return message
    if entry.native is None:
        kind = {"system": SystemMessage, "assistant": AIMessage}.get(entry.role, HumanMessage)
        message = kind("") if entry.answers is None else ToolMessage("", tool_call_id=entry.answers)
    blocks = [block for piece in entry.pieces if (block := _block(piece, entry)) is not None]
    plain = all(isinstance(block, str) for block in blocks)
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    changes: Json = {"content": entry.text if plain else content}
    if isinstance(message, AIMessage):
        changes |= _reply_fields(message, entry)
    return message.model_copy(update=changes)


def _reply_pieces(message: AIMessage, blocks: list[Any]) -> list[EntryPart]:
    calls = [
        Call(call["id"] or "", call["name"], to_json(call["args"])) for call in message.tool_calls
    ]
    calls += [
        Call(call["id"], call["name"] or "", call["args"] or "")
        for call in message.invalid_tool_calls
        if call["id"]
    ]
    extra = message.additional_kwargs
    pieces = [
        EntryPart("reasoning", jsonable(extra[key])) for key in _REASONING_KEYS if extra.get(key)
    ]
    # Gemini signs its thoughts too, but does not bind them to what came before.
    bound = message.response_metadata.get("model_provider") != "google_genai"
    for block in blocks:
        fields = block if isinstance(block, dict) else {}
        id_ = fields.get("call_id") or fields.get("id")
        if id_ and (call := next((call for call in calls if call.id == id_), None)):
            calls.remove(call)
            pieces.append(EntryPart("call", call, block))
        elif bound and (thinking := _signed_thinking(fields)):
            pieces.append(EntryPart("block", thinking, block))
        elif fields.get("type") in _REASONING_BLOCKS:
            pieces.append(EntryPart("reasoning", jsonable(block), block))
        else:
            pieces.append(_piece(block))
    return pieces + [EntryPart("call", call) for call in calls]


def _signed_thinking(block: Json) -> Json | None:
    """Read Claude's thinking, as Anthropic, Bedrock or LangChain's standard blocks spell it."""
    block = block["value"] if block.get("type") == "non_standard" else block
    if block.get("type") == "redacted_thinking":
        return thinking_block("", block.get("data", ""), redacted=True)
    if block.get("type") not in _REASONING_BLOCKS:
        return None
    body = block.get(block["type"]) or ""
    fields = body if isinstance(body, dict) else {"text": body, **block, **block.get("extras", {})}
    signature = fields.get("signature")
    return thinking_block(fields.get("text", ""), signature) if signature else None


def _piece(block: Any) -> EntryPart:
    if isinstance(block, str):
        return EntryPart("text", block, block)
    kind = block.get("type")
    if kind in ("text", "text-plain") and isinstance(block.get("text"), str):
        return EntryPart("text", block["text"], block)
    data = {key: value for key, value in jsonable(block).items() if key not in (MARK, BREAKPOINT)}
    if kind in _MEDIA_BLOCKS and not isinstance(data.get("file"), dict):
        source = data["source"] if isinstance(data.get("source"), dict) else data
        inline = source.get("base64") or source.get("data")
        where = inline or source.get("url") or source.get("file_id") or to_json(data)
        if source.get("type") not in ("text", "content"):  # Such a document counts as its text.
            return EntryPart("block", media_block(kind, where, inline=bool(inline)), block)
    if kind not in ("image_url", "input_audio", "file"):
        data = {"type": "non_standard", "value": data}
    return EntryPart("block", data, block)


def _block(piece: EntryPart, entry: ChatEntry) -> Any:
    block = piece.native
    if piece.kind == "text" and not isinstance(block, dict):
        return piece.value
    if block is None:
        return None
    if piece.kind == "text":
        if piece.edited:  # Citations point into the old text.
            block = {k: block[k] for k in ("id", "phase", MARK, BREAKPOINT, "extras") if k in block}
            block |= {"type": "text", "text": piece.value}
        return {k: v for k, v in block.items() if k != "id"} if entry.lost_reasoning else block
    if piece.kind == "call":
        # Without its block, a call goes out from `tool_calls`, with no item id.
        key = _ARGUMENTS.get(block.get("type"))
        if entry.lost_reasoning or (piece.edited and not key):
            return None
        if piece.edited:
            text = piece.value.arguments
            block = {k: v for k, v in block.items() if k != "partial_json"}
            block[key] = text if key == "arguments" else parse_arguments(text) or {}
    return block


def _reply_fields(message: AIMessage, entry: ChatEntry) -> Json:
    invalid = {call["id"] for call in message.invalid_tool_calls}
    calls: list[Call] = entry.values("call")
    stale = {"tool_calls", "function_call"}  # The provider's own copies of the arguments.
    if entry.lost_reasoning:
        stale |= {*_REASONING_KEYS, "__openai_function_call_ids__"}
    return {
        "id": None if entry.lost_reasoning else message.id,
        "additional_kwargs": {k: v for k, v in message.additional_kwargs.items() if k not in stale},
        "tool_calls": [
            {"type": "tool_call", "id": id_, "name": name, "args": parse_arguments(text) or {}}
            for id_, name, text, *_ in calls
            if id_ not in invalid
        ],
        "invalid_tool_calls": [
            {"type": "invalid_tool_call", "id": id_, "name": name, "args": text, "error": None}
            for id_, name, text, *_ in calls
            if id_ in invalid
        ],
    }
