"""Pydantic AI's messages as entries, and back.

A response is one entry. A request is one for each part.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count, groupby
from typing import Any
from weakref import ref

from pydantic_ai import messages as ai

from clawvm.core.pages import Role
from clawvm.core.texts import to_json
from clawvm.formats.base import Call, Json
from clawvm.integrations._conversions import Conversions
from clawvm.integrations._entries import ChatEntry, EntryPart, jsonable, media_block, thinking_block

_REDACTED = ("redacted_thinking", "redacted_content")
_ERROR_WRAPPER = re.compile(r'\A\{"error": ?"?')
_ESCAPE = re.compile(r'\\(?:["\\bfnrt]|u00[01][0-9a-f])')
_CLAUDE_PROVIDERS = ("anthropic", "bedrock")


def _entries(message: ai.ModelMessage) -> list[ChatEntry]:
    if isinstance(message, ai.ModelResponse):
        pieces = [_reply_piece(part, message) for part in message.parts]
        return [ChatEntry("assistant", pieces, ref(message))]
    return [_request_entry(ref(message), part) for part in message.parts]


_CONVERSIONS = Conversions(_entries)


def to_entries(messages: Sequence[ai.ModelMessage]) -> list[ChatEntry]:
    numbers = count(1)
    return [
        entry if entry.pieces or entry.role != "system" else _change(entry, next(numbers))
        for entry in _CONVERSIONS.entries(messages)
    ]


def to_messages(entries: Sequence[ChatEntry]) -> list[ai.ModelMessage]:
    """Turn entries into Pydantic AI's messages. It joins neighbouring requests itself."""
    messages: list[ai.ModelMessage] = []
    names: dict[str | None, str] = {}
    for owner, group in groupby(entries, _owner):
        members = list(group)
        if owner is None:
            messages += map(_response, members)
            names = {call.id: call.name for call in members[-1].values("call")}
            continue
        parts = [_request_part(entry, names) for entry in members]
        request = members[0].native or ai.ModelRequest([])
        whole = list(map(id, parts)) == list(map(id, request.parts))
        messages.append(request if whole else replace(request, parts=parts))
    return messages


def _owner(entry: ChatEntry) -> int | None:
    return None if entry.role == "assistant" else id(entry.native)


def _request_entry(source: ref[ai.ModelRequest], part: Any) -> ChatEntry:
    entry = partial(ChatEntry, source=source, part=part)
    if isinstance(part, ai.ToolReturnPart):
        pieces = _content([part.model_response_str(), *part.files])
        return entry("tool", pieces, answers=part.tool_call_id, failed=part.outcome != "success")
    if part.part_kind == "retry-prompt" and part.tool_name:
        pieces = _content(part.model_response())
        return entry("tool", pieces, answers=part.tool_call_id, failed=True)
    role: Role = "user"
    content: Any
    if isinstance(
        part, ai.UserPromptPart | ai.SystemPromptPart | ai.SpeechPart | ai.CompactionPart
    ):
        content = part.content or ""
    elif isinstance(part, ai.CapabilityPart):
        content = part.model_content()
    elif hasattr(part, "model_response"):
        content = part.model_response()
    else:
        return entry("system", ())  # For `_change` to word, once its place is known.
    # An instruction for one request would fill the budget if it were pinned.
    instructs = isinstance(part, ai.SystemPromptPart | ai.InstructionCapabilityPart)
    if instructs and part.scope == "conversation":
        role = "system"
    aside = role == "user" and not isinstance(part, ai.UserPromptPart | ai.SpeechPart)
    return entry(role, _content(content), aside=aside)


def _change(entry: ChatEntry, number: int) -> ChatEntry:
    """Convert a change of tools, settings or instructions, which holds from there on.

    The number makes each one distinct, and so pinned.
    """
    said = entry.part.render() if isinstance(entry.part, ai.InstructionDeltaPart) else ""
    return replace(entry, pieces=_content(f"[{entry.part.part_kind} {number}]{said}"))


def _content(content: Any) -> list[EntryPart]:
    pieces = []
    for item in content if isinstance(content, list | tuple) else [content]:
        if isinstance(item, str | ai.TextContent):
            pieces.append(EntryPart("text", item if isinstance(item, str) else item.content, item))
        elif not isinstance(item, ai.CachePoint):
            pieces.append(EntryPart("block", _media(item), item))
    return pieces


def _media(item: ai.MultiModalContent) -> Json:
    detail = (item.vendor_metadata or {}).get("detail")
    if isinstance(item, ai.BinaryContent):
        if item.media_type.startswith("text/"):  # Providers read it as text, so it counts as text.
            return {"type": "document", "text": item.data.decode(errors="replace")}
        return media_block(item.media_type.split("/")[0], item.data_uri, inline=True, detail=detail)
    source = item.file_id if isinstance(item, ai.UploadedFile) else item.url
    return media_block(item.kind.removesuffix("-url"), source, inline=False, detail=detail)


def _reply_piece(part: ai.ModelResponsePart, response: ai.ModelResponse) -> EntryPart:
    if isinstance(part, ai.TextPart):
        return EntryPart("text", part.content, part)
    if isinstance(part, ai.ToolCallPart):
        return EntryPart(
            "call", Call(part.tool_call_id, part.tool_name, part.args_as_json_str()), part
        )
    if isinstance(part, ai.FilePart):
        return EntryPart("block", _media(part.content), part)
    if isinstance(part, ai.ThinkingPart):
        claude = part.provider_name in _CLAUDE_PROVIDERS or "claude" in (response.model_name or "")
        if claude and part.signature:
            block = thinking_block(part.content, part.signature, redacted=part.id in _REDACTED)
            return EntryPart("block", block, part)
        raw = (part.provider_details or {}).get("raw_content")
        return EntryPart(
            "reasoning", [each for each in (part.content, part.signature, raw) if each], part
        )
    said = [getattr(part, name, None) for name in ("args", "content", "encrypted_content")]
    return EntryPart("block", {"type": part.part_kind, "value": to_json(jsonable(said))}, part)


def _request_part(entry: ChatEntry, names: dict[str | None, str]) -> Any:
    part = entry.part
    if not entry.edited:
        return part
    media = [p.native for p in entry.pieces if p.kind == "block"]
    media = [item.content if isinstance(item, ai.FilePart) else item for item in media]
    wrapped = getattr(part, "outcome", None) in ai.ERROR_OUTCOMES
    text = _unwrapped(entry.text) if wrapped else entry.text
    content: Any = [text, *media] if media else text
    if entry.answers is not None:
        # A new part, since a typed result's content must keep its shape.
        outcome: Any = getattr(part, "outcome", "retried" if part else "success")
        return ai.ToolReturnPart(names[entry.answers], content, entry.answers, outcome=outcome)
    if entry.role == "system":
        return ai.SystemPromptPart(entry.text)
    if media:
        in_order = iter(media)
        content = [p.value if p.kind == "text" else next(in_order) for p in entry.pieces]
    return ai.UserPromptPart(content)


def _unwrapped(text: str) -> str:
    """Take an error out of its JSON wrapper, which Pydantic AI is about to add again."""
    text = _ERROR_WRAPPER.sub("", text)
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


def _response(entry: ChatEntry) -> ai.ModelResponse:
    response: ai.ModelResponse = entry.native or ai.ModelResponse([])
    if not entry.edited:
        return response
    return replace(response, parts=[_reply_part(piece, entry) for piece in entry.pieces])


def _reply_part(piece: EntryPart, entry: ChatEntry) -> Any:
    part = piece.native
    if piece.kind == "text" and (piece.edited or part is None):
        part = replace(part or ai.TextPart(""), content=piece.value, citations=None)
    elif piece.kind == "call" and (piece.edited or part is None):
        id_, name, arguments, *_ = piece.value
        part = replace(part or ai.ToolCallPart(name, tool_call_id=id_), args=arguments)
    if entry.lost_reasoning and piece.kind in ("text", "call"):
        part = replace(part, id=None)
    return part
