"""Codex's rollouts, as in ~/.codex/sessions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from clawvm.formats.base import Json
from clawvm.harnesses.logs import Compaction, HarnessLog, Record

FORMAT = "responses"

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_ENCRYPTED_SUMMARIES = ("compaction", "compaction_summary", "context_compaction")
_ITEMS = ("message", "reasoning", "tool_search_output", *_ENCRYPTED_SUMMARIES)
_NEVER_SENT = ("ghost_snapshot",)
# Codex speaks as the user too, to give the environment, AGENTS.md or word of an interruption.
_INJECTED = re.compile(r"\s*(# AGENTS\.md instructions|<(\w+)>.*</\2>\s*\Z)", re.DOTALL)


def recognises(record: Json) -> bool:
    return (record.get("type") in _ENVELOPES and "payload" in record) or _is_early_header(record)


def read(records: Sequence[Record]) -> HarnessLog:
    log = HarnessLog(format=FORMAT)
    if _is_early_header(records[0].fields):
        records = _in_envelopes(records)
    asks: list[int] = []
    model = ""
    # A fork's own header comes first, and then a copy of its parent's log, header and all.
    if header := next((each for each in records if each.kind == "session_meta"), None):
        _read_header(header.child("payload"), log)
    for record in records:
        if record.kind not in _ENVELOPES:
            log.unknown[record.kind] += 1
        elif record.kind == "response_item":
            payload = record.child("payload")
            if item := _item(payload, log):
                if _is_ask(payload):
                    asks.append(len(log.messages))
                if model:
                    log.models[len(log.messages)] = model
                log.messages.append(item)
        elif record.kind == "turn_context":
            model = record.optional_child("payload").model
        elif record.kind == "compacted":
            log.compactions.append(_compaction(record.child("payload"), log))
        elif record.kind == "event_msg" and record.child("payload").kind == "thread_rolled_back":
            _roll_back(log, asks, record.child("payload").need("num_turns", int))
    return log


def _is_early_header(record: Json) -> bool:
    return record.keys() >= {"id", "timestamp", "instructions"} and "type" not in record


def _in_envelopes(records: Sequence[Record]) -> list[Record]:
    """Early versions wrote the header and the items bare, with state records between them."""
    (line, header), *rest = records
    items = (each for each in rest if "record_type" not in each.fields)
    return [
        Record(line, {"type": "session_meta", "payload": header}),
        *(Record(line, {"type": "response_item", "payload": item}) for line, item in items),
    ]


def _read_header(header: Record, log: HarnessLog) -> None:
    log.id = header.get("id", str)
    log.system = header.optional_child("base_instructions").get("text", str) or None
    if header.fields.get("history_base"):
        log.warnings.append("it continues another log, whose messages are not read")


def _item(payload: Record, log: HarnessLog) -> Json | None:
    kind, item = payload.kind, payload.fields
    if kind not in _ITEMS and not kind.endswith(("_call", "_call_output")):
        if kind not in _NEVER_SENT:
            log.unknown[f"response_item/{kind}"] += 1
        return None
    if kind == "function_call_output" and isinstance(item.get("output"), dict):
        item = item | {"output": item["output"].get("content")}
    return payload.checked(FORMAT, item)


def _is_ask(item: Record) -> bool:
    if item.fields.get("role") != "user":
        return False
    return not all(_INJECTED.match(block.get("text", str) or "") for block in item.blocks())


def _compaction(payload: Record, log: HarnessLog) -> Compaction:
    if payload.fields.get("replacement_history") is not None:
        items = (_item(each, log) for each in payload.children("replacement_history"))
        added = [item for item in items if item]
        readable = not any(item["type"] in _ENCRYPTED_SUMMARIES for item in added)
    else:
        # Older logs leave it to be rebuilt: what was said to the model, then the summary.
        added = [item for item in log.messages if item.get("role") not in (None, "assistant")]
        summary = payload.need("message", str)
        added.append({"type": "message", "role": "user", "content": summary})
        readable = bool(summary)
    return Compaction(line=payload.line, at=len(log.messages), added=added, readable=readable)


def _roll_back(log: HarnessLog, asks: list[int], turns: int) -> None:
    if turns < 1 or not asks:
        return
    end = asks[-min(turns, len(asks))]
    log.left_out["rewound"] += len(log.messages) - end
    del asks[-turns:], log.messages[end:]
    while log.compactions and log.compactions[-1].at > end:
        log.compactions.pop()
