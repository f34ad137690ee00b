"""The logs of pi, and so of OpenClaw, as in ~/.pi/agent/sessions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from clawvm.formats.base import Json
from clawvm.harnesses.conversation import FORMAT, AnthropicLogBuilder, said
from clawvm.harnesses.logs import Compaction, HarnessLog, Record

_BOOKKEEPING = (
    "session",
    "session_info",
    "model_change",
    "thinking_level_change",
    "label",
    "custom",
)
_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")


def recognises(record: Json) -> bool:
    if record.get("type") == "session":
        return "cwd" in record
    return record.get("type") == "message" and isinstance(record.get("message"), dict)


def read(records: Sequence[Record]) -> HarnessLog:
    log, conversation = HarnessLog(format=FORMAT), AnthropicLogBuilder()
    log.id = records[0].get("id", str) if records[0].kind == "session" else None
    entries = [record for record in records if record.kind != "session"]
    branch = _final_branch(entries, log)
    log.left_out["rewound"] = _count(entries) - _count(branch)
    for entry in branch:
        match entry.kind:
            case "message":
                _add_message(entry.child("message"), conversation, log)
            case "custom_message":
                conversation.add_user(entry, _content(entry))
            case "branch_summary":
                conversation.add_user(entry, entry.need("summary", str))
            case kind if kind != "compaction" and kind not in _BOOKKEEPING:
                log.unknown[kind] += 1
    messages = conversation.finish()
    log.messages, log.models = messages.messages, messages.models

    lines_by_id = {entry.get("id", str): entry.line for entry in branch if "id" in entry.fields}
    for entry in branch:
        if entry.kind == "compaction":
            # Before entries had ids they were counted, from the header.
            index = entry.get("firstKeptEntryIndex", int)
            first = lines_by_id.get(entry.get("firstKeptEntryId", str), entry.line)
            if index is not None and 0 <= index < len(records):
                first = records[index].line
            at, summary = messages.before(entry.line), said(entry.need("summary", str))
            kept = range(messages.before(first), at)
            log.compactions.append(Compaction(line=entry.line, at=at, kept=kept, added=[summary]))
    return log


def _count(entries: Sequence[Record]) -> int:
    return sum(entry.kind == "message" for entry in entries)


def _final_branch(entries: Sequence[Record], log: HarnessLog) -> list[Record]:
    """The path to the last entry. One that names no parent follows the entry before it."""
    positions: dict[str | None, int] = {None: -1}
    parents = []
    for position, entry in enumerate(entries):
        parent = position - 1
        if "parentId" in entry.fields:
            if (named := entry.get("parentId", str)) not in positions:
                log.warnings.append(f"line {entry.line} names a parent that is not in the log")
            parent = positions.get(named, parent)
        parents.append(parent)
        if id_ := entry.get("id", str):
            positions[id_] = position
    branch, position = [], len(entries) - 1
    while position >= 0:
        branch.append(entries[position])
        position = parents[position]
    return branch[::-1]


def _add_message(message: Record, conversation: AnthropicLogBuilder, log: HarnessLog) -> None:
    match role := message.need("role", str):
        case "user" | "custom" | "hookMessage":
            conversation.add_user(message, _content(message))
        case "assistant":
            conversation.add_reply(message, _content(message), message.line, message.model)
        case "toolResult":
            result: Json = {"type": "tool_result", "tool_use_id": _call_id(message, "toolCallId")}
            result["content"] = _content(message) or ""
            if message.fields.get("isError"):
                result["is_error"] = True
            conversation.add_user(message, [result])
        case "bashExecution":
            if not message.fields.get("excludeFromContext"):
                command, output = message.need("command", str), message.get("output", str) or ""
                conversation.add_user(message, f"$ {command}\n{output}")
        case _:
            log.unknown[f"message/{role}"] += 1


def _content(message: Record) -> list[Json]:
    from_claude = message.fields.get("api") == "anthropic-messages"
    return [made for block in message.blocks() for made in _block(block, from_claude)]


def _block(block: Record, from_claude: bool) -> Iterator[Json]:
    match block.kind:
        case "text":
            if (text := block.need("text", str)).strip():
                yield {"type": "text", "text": text}
        case "image":
            data = {"media_type": block.need("mimeType", str), "data": block.need("data", str)}
            yield {"type": "image", "source": {"type": "base64", **data}}
        case "toolCall":
            call = {"id": _call_id(block, "id"), "name": block.need("name", str)}
            yield {"type": "tool_use", **call, "input": block.get("arguments", dict) or {}}
        case "thinking":
            # Anthropic takes back only the thinking that it signed.
            if from_claude and (signature := block.get("thinkingSignature", str)):
                if block.fields.get("redacted"):
                    yield {"type": "redacted_thinking", "data": signature}
                else:
                    thinking = block.need("thinking", str)
                    yield {"type": "thinking", "thinking": thinking, "signature": signature}
        case _:
            yield block.fields


def _call_id(record: Record, name: str) -> str:
    """pi joins the two ids of an OpenAI call with a bar, which Anthropic refuses."""
    return _NOT_IN_AN_ID.sub("_", record.need(name, str))
