"""OpenAI Chat Completions messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import Role
from clawvm.core.texts import to_json
from clawvm.formats import media
from clawvm.formats.base import Call, Format, Json, Media, ToolSpec, View

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_KNOWN_FIELDS = frozenset({"role", "content", "tool_calls", "tool_call_id", "cache_control"})
_MAX_NAME_CHARS = 4_096
_MARK = "cache_control"


class OpenAIChat(Format):
    name = "openai"

    def check(self, message: Any) -> None:
        if not isinstance(message, dict):
            raise InvalidInputError(f"it is {type(message).__name__}, not an object")
        role, content = message.get("role"), message.get("content")
        if not isinstance(role, str) or role not in _ROLES:
            raise InvalidInputError(f"its role is {role!r:.40}, not one of {', '.join(_ROLES)}")
        if isinstance(content, list):
            for index, block in enumerate(content):
                typed = isinstance(block, dict) and isinstance(block.get("type"), str)
                _need(typed, f"content block {index} is not an object with a type")
                has_text = block["type"] != "text" or isinstance(block.get("text"), str)
                _need(has_text, f"content block {index} has no text")
                foreign = block["type"] in ("tool_use", "tool_result")
                _need(not foreign, f"content block {index} is in Anthropic's format, not OpenAI's")
        else:
            _need(
                content is None or type(content) is str,
                "its content is not a string, a list or null",
            )
        for holder in (message, *content) if isinstance(content, list) else (message,):
            if isinstance(mark := holder.get(_MARK), dict):
                _need(all(map(_is_setting, mark.values())), f"its {_MARK} has an invalid value")
        _need("content" in message or role in ("assistant", "tool"), "it has no content")
        if role == "tool":
            _need(_is_name(message.get("tool_call_id")), "it has no valid tool_call_id")
        if (calls := message.get("tool_calls")) is not None:
            _need(isinstance(calls, list), "its tool_calls is not a list")
            _need(role == "assistant" or not calls, f"a {role} message cannot have tool_calls")
            for index, call in enumerate(calls):
                if problem := _call_problem(call):
                    raise InvalidInputError(f"tool call {index} {problem}")

    def view(self, message: Json) -> View:
        fields = [v for k, v in message.items() if k not in _KNOWN_FIELDS and v]
        text = message.get("content") or ""
        found: list[Media] = []
        blocks = []
        if isinstance(text, list):
            for block in text:
                if item := _media(block):
                    found.append(item)
                elif block["type"] != "text":
                    blocks.append(block)
            text = "\n".join(block["text"] for block in text if block["type"] == "text")
        role = _ROLES[message["role"]]
        return View(
            role,
            text,
            tuple(map(_call, message.get("tool_calls") or ())),
            message["tool_call_id"] if role == "tool" else None,
            tuple(found),
            to_json(blocks) if blocks else "",
            to_json(fields) if fields else "",
        )

    def identity(self, message: Json) -> Any:
        same = _without_nulls(message)
        content = same.pop("content", "")
        if isinstance(content, list) and len(content) == 1 and set(content[0]) == {"type", "text"}:
            content = content[0]["text"] if content[0]["type"] == "text" else content
        return [same, content or ""]

    def outgoing(self, message: Json) -> tuple[Json, list[tuple[int, Json]]]:
        marks = []
        if isinstance(message.get(_MARK), dict):
            marks.append((-1, message[_MARK]))
            message = _unmarked(message)
        content = message.get("content")
        if isinstance(content, list):
            marks += [
                (i, b[_MARK]) for i, b in enumerate(content) if isinstance(b.get(_MARK), dict)
            ]
            if marks:
                message = message | {"content": [_unmarked(block) for block in content]}
        speaks_otherwise = ("tool_calls", "function_call", "refusal", "audio")
        if message.get("tool_calls") == []:
            message = {key: value for key, value in message.items() if key != "tool_calls"}
        if content == [] or (content is None and not any(map(message.get, speaks_otherwise))):
            message = message | {"content": ""}
        return message, marks

    def mark(self, message: Json, block: int, value: Json) -> None:
        if block < 0:
            message[_MARK] = value
        elif content := message.get("content"):
            if isinstance(content, str):
                content = message["content"] = [{"type": "text", "text": content}]
            content[min(block, len(content) - 1)][_MARK] = value

    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        content = message.get("content")
        changed = dict(message)
        if isinstance(content, list) and len(content) == 1 and content[0]["type"] == "text":
            changed["content"] = [content[0] | {"text": text}]
        elif text or content:
            changed["content"] = text
        if arguments:
            changed["tool_calls"] = list(map(_with_arguments, message["tool_calls"], arguments))
        return changed

    def bare(self, view: View) -> Json:
        message: Json = {"role": view.role}
        if view.answers is not None:
            message["tool_call_id"] = view.answers
        message["content"] = view.text
        if view.calls:
            message["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id_, name, arguments in view.calls
            ]
        return message

    def attachment(self, label: str, message: Json) -> Json:
        content = message.get("content")
        blocks = [block for block in content if _media(block)] if isinstance(content, list) else []
        return {"role": "user", "content": [{"type": "text", "text": label}, *blocks]}

    def tool_name(self, tool: Json) -> str | None:
        body = tool.get("function") or tool.get("custom")
        name = body.get("name") if isinstance(body, dict) else None
        return name if isinstance(name, str) else None

    def declare(self, spec: ToolSpec) -> Json:
        return {"type": "function", "function": spec._asdict()}


def _need(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidInputError(problem)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _MAX_NAME_CHARS


def _is_setting(value: Any) -> bool:
    """A cache mark is written into the turn's event, which holds no large or nested values."""
    return value is None or _is_name(value) or (isinstance(value, int) and abs(value) < 2**53)


def _call_fields(call: Json) -> tuple[str, str]:
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _call_problem(call: Any) -> str | None:
    if not isinstance(call, dict) or not _is_name(call.get("id")):
        return "has no valid id"
    kind, arguments = _call_fields(call)
    body = call.get(kind)
    if not isinstance(body, dict) or not _is_name(body.get("name")):
        return f"has no {kind} name"
    return None if isinstance(body.get(arguments), str) else f"needs a string as {kind}.{arguments}"


def _call(call: Json) -> Call:
    kind, arguments = _call_fields(call)
    return Call(call["id"], call[kind]["name"], call[kind][arguments])


def _with_arguments(call: Json, value: str) -> Json:
    kind, arguments = _call_fields(call)
    return call | {kind: call[kind] | {arguments: value}}


def _media(block: Json) -> Media | None:
    body = block.get(block["type"])
    fields = body if isinstance(body, dict) else {}
    match block["type"]:
        case "image_url":
            return media.image(low_detail=fields.get("detail") == "low")
        case "input_audio":
            return media.audio(len(str(fields.get("data") or "")))
        case "file":
            return media.file(len(str(fields.get("file_data") or "")))
    return None


def _unmarked(holder: Json) -> Json:
    return {key: value for key, value in holder.items() if key != _MARK}


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {
            k: v if type(v) is str else _without_nulls(v) for k, v in value.items() if v is not None
        }
    return [_without_nulls(item) for item in value] if type(value) is list else value
