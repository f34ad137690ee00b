"""Classifies the items of OpenAI's Responses API, and reads and writes calls and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.texts import to_json
from clawvm.formats import breakpoints, media
from clawvm.formats.base import Call, Json, Marks, Media
from clawvm.formats.content import is_blocks, is_name, with_text
from clawvm.formats.providers import OPENAI_BILLING

TEXT_TYPES = ("input_text", "output_text")
FUNCTION = "function_call"
SETTING = "configuration_update"
"""The caller's, though it has no role. Like a system message, it holds until it is changed."""
AGENT_MESSAGE = "agent_message"
"""What one agent says to another, such as a subagent's task. It has the user's place."""
_APPROVAL = "mcp_approval_request"

TEXT_ARGUMENTS = {FUNCTION: "arguments", "custom_tool_call": "input", _APPROVAL: "arguments"}
"""The kinds of call that name their tool, each with the field that holds its arguments as text."""

# What a call of a built-in tool holds once its text has been erased.
_BLANK_CALLS: dict[str, Json] = {
    "shell_call": {"action": {"commands": []}},
    "local_shell_call": {"action": {"type": "exec", "command": [], "env": {}}},
    "apply_patch_call": {"operation": {"type": "update_file", "path": "", "diff": ""}},
    "computer_call": {"action": {"type": "screenshot"}, "pending_safety_checks": []},
    "tool_search_call": {"arguments": {}, "execution": "client"},
}
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgAB"
    "SK+kcQAAAABJRU5ErkJggg=="
)
_SILENT = {"stdout": "", "stderr": ""}
_BOOKKEEPING = ("type", "id", "call_id", "status")


def kind_of(item: Json) -> str:
    kind: str = item.get("type") or ("message" if "role" in item else "item_reference")
    return kind


def id_field(item: Json) -> str | None:
    """Return the field that pairs a call with its output, if the harness answers that call."""
    kind = kind_of(item)
    if item.get("execution") == "server" or kind == "program_output":
        return None
    if kind.endswith(("_call", "_output")) and item.get("call_id") is not None:
        return "call_id"
    fields = {"mcp_approval_response": "approval_request_id", "local_shell_call_output": "id"}
    return "id" if kind == _APPROVAL else fields.get(kind)


def is_output(item: Json) -> bool:
    return bool(id_field(item)) and kind_of(item).endswith(("_output", "_response"))


def from_the_model(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    return not is_output(item) and kind_of(item) not in (SETTING, AGENT_MESSAGE)


def call_of(item: Json) -> Call | None:
    if not (field := id_field(item)):
        return None
    if (kind := kind_of(item)) in TEXT_ARGUMENTS:
        name, arguments = item["name"], item[TEXT_ARGUMENTS[kind]]
    else:
        name = kind.removesuffix("_call")
        arguments = to_json({key: value for key, value in item.items() if key not in _BOOKKEEPING})
    return Call(item[field], name, arguments, kind, program_of(item), item.get("async") is True)


def program_of(item: Json) -> str:
    """Return the id of the program that an item is, ends or was called by, or ""."""
    if kind_of(item) in ("program", "program_output"):
        named = item.get("call_id")
    else:
        named = caller.get("caller_id") if isinstance(caller := item.get("caller"), dict) else None
    return str(named) if is_name(named) else ""


def answered_kind(output: Json) -> str:
    """Return the kind of call that an output answers."""
    kinds = {"mcp_approval_response": _APPROVAL, "tool_search_output": "tool_search_call"}
    return kinds.get(kind_of(output)) or kind_of(output).removesuffix("_output")


def content_of(output: Json) -> Any:
    """Return what an output says, as a string or as content blocks."""
    value = output.get("output")
    if isinstance(value, str) or is_blocks(value):
        return value
    if kind_of(output) == "computer_call_output" and is_blocks([value]):
        return [value]
    if kind_of(output) == "shell_call_output" and isinstance(value, list):
        runs = [run for run in value if isinstance(run, dict)]
        return "\n".join(str(run[k]) for run in runs for k in ("stdout", "stderr") if run.get(k))
    rest = {key: value for key, value in output.items() if key not in _BOOKKEEPING}
    return to_json(rest) if rest else ""


def with_output(output: Json, text: str) -> Json:
    """Return the output with other text; or as it is, if its kind has no place for text."""
    value = output.get("output")
    if isinstance(value, str) or is_blocks(value):
        return output | {"output": with_text(value, text, media_of, TEXT_TYPES)}
    if kind_of(output) == "shell_call_output" and isinstance(value, list):
        runs = [(run if isinstance(run, dict) else {}) | _SILENT for run in value]
        return output | {"output": [*runs[:-1], runs[-1] | {"stdout": text}]}
    return output


def bare_call(call: Call) -> Json:
    """Make the smallest valid item for a call."""
    kind = call.kind or FUNCTION
    if kind not in TEXT_ARGUMENTS:
        return {
            "type": kind,
            "call_id": call.id,
            "status": "completed",
            **_BLANK_CALLS.get(kind, {}),
        }
    named = {"id": call.id, "server_label": ""} if kind == _APPROVAL else {"call_id": call.id}
    item: Json = {"type": kind, **named, "name": call.name, TEXT_ARGUMENTS[kind]: call.arguments}
    return item | {"async": True} if call.is_async else item


def bare_output(kind: str, call_id: str, text: str) -> Json:
    """Make the smallest valid output for this kind of call, with the text if it has a place."""
    output = {"type": f"{kind or FUNCTION}_output", "call_id": call_id}
    match kind:
        case "mcp_approval_request":
            refusal = {"approval_request_id": call_id, "approve": False, "reason": text}
            return {"type": "mcp_approval_response", **refusal}
        case "tool_search_call":
            return output | {"type": "tool_search_output", "execution": "client", "tools": []}
        case "computer_call":
            return output | {"output": {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}}
        case "shell_call":
            return output | {
                "output": [{"stdout": text, "stderr": "", "outcome": {"type": "timeout"}}]
            }
        case "apply_patch_call":
            return output | {"status": "failed", "output": text}
    return output | {"output": text}


def without_breakpoints(items: Sequence[Json]) -> tuple[list[Json], Marks]:
    """Take the cache marks off items. Their blocks are numbered through, and a string is one."""
    unmarked, start = [], 0
    marks: Marks = []
    for item in items:
        if field := _markable_field(item):
            content, found = breakpoints.take(item[field], start)
            start += 1 if isinstance(content, str) else len(content)
            item, marks = item | {field: content} if found else item, marks + found
        unmarked.append(item)
    return unmarked, marks


def put_breakpoint(items: Sequence[Json], index: int, value: Json) -> None:
    """Put a cache mark on the block at an index from `without_breakpoints`, or else on the last."""
    holders = [(item, field) for item in items if (field := _markable_field(item))]
    for at, (item, field) in enumerate(holders, 1):
        is_text = isinstance(item[field], str)
        length = 1 if is_text else len(item[field])
        if index < length or at == len(holders):
            if is_text:
                kind = "output_text" if item.get("role") == "assistant" else "input_text"
                item[field] = [{"type": kind, "text": item[field]}]
            return breakpoints.put(item[field], index, value)
        index -= length
    return None


def _markable_field(item: Json) -> str | None:
    field = "content" if "role" in item else "output" if is_output(item) else None
    value = item.get(field) if field else None
    return field if value and (isinstance(value, str) or is_blocks(value)) else None


def media_of(block: Json) -> Media | None:
    match block["type"]:
        case "input_image" | "computer_screenshot" | "image_generation_call":
            source = block.get("image_url") or block.get("result")
            return media.image(OPENAI_BILLING, source, block.get("detail"))
        case "input_file":
            return media.file(OPENAI_BILLING, block.get("file_data"))
        case "input_audio":
            # Compatible servers nest it, as Chat Completions does.
            clip = nested if isinstance(nested := block.get("input_audio"), dict) else block
            source = clip.get("audio_url") or clip.get("data")
            return media.audio(OPENAI_BILLING, source, clip.get("format"))
    return None
