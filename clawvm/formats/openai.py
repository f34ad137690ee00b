"""Handles openAI Chat Completions messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Edit
from clawvm.core.pages import Role
from clawvm.formats import breakpoints, gateway_thinking, media
from clawvm.formats import content as common
from clawvm.formats.base import (
    MARK,
    Call,
    Format,
    Json,
    Marks,
    Media,
    OrdinaryMessage,
    ToolSpec,
    View,
)
from clawvm.formats.content import is_name, is_signed, need, without
from clawvm.formats.plain import copier, is_flat
from clawvm.formats.providers import CHAT_BILLING

ASIDE = "clawvm-aside"
"""The `name` on a user message in which a framework speaks, not the user."""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_KNOWN_FIELDS = frozenset({"role", "content", "tool_calls", "tool_call_id", MARK})
_FOUR_STRINGS = (str,) * 4
_SPEAKS_OTHERWISE = ("tool_calls", "function_call", "refusal", "audio")


class OpenAIChat(Format):
    name = "openai"

    def check(self, message: Any) -> None:
        common.check_object(message)
        common.check_role(message, _ROLES)
        role, content = message["role"], message.get("content")
        common.check_content(content)
        for index, block in enumerate(content if isinstance(content, list) else ()):
            foreign = block["type"] in ("tool_use", "tool_result")
            need(not foreign, f"content block {index} is in Anthropic's format, not OpenAI's")
        need("content" in message or role in ("assistant", "tool"), "it has no content")
        if role == "tool":
            need(is_name(message.get("tool_call_id")), "it has no valid tool_call_id")
        if (calls := message.get("tool_calls")) is not None:
            need(isinstance(calls, list), "its tool_calls is not a list")
            need(role == "assistant" or not calls, f"a {role} message cannot have tool_calls")
            for index, call in enumerate(calls):
                if problem := _call_problem(call):
                    raise InvalidInputError(f"tool call {index} {problem}")

    def read_ordinary(self, given: Any) -> OrdinaryMessage | None:
        """Read a message that is a role with plain text, and perhaps calls or the id of one."""
        if type(given) is not dict:
            return None
        role, text, answers = given.get("role"), given.get("content"), given.get("tool_call_id")
        if type(role) is not str or role not in _ROLES:
            return None
        if role == "assistant" and "tool_calls" in given:
            return _read_calling(given) if text is None or type(text) is str else None
        if type(text) is not str or len(given) != (3 if role == "tool" else 2):
            return None
        same = {"role": role}
        if role == "tool":
            if type(answers) is not str or not is_name(answers):
                return None
            same["tool_call_id"] = answers
        original = given.copy()
        return OrdinaryMessage(
            original, View(_ROLES[role], text, (), answers), [same, text], original.copy
        )

    def messages_of(self, reply: Any) -> Any:
        """Return the message itself, or that of a choice, or of a completion's first choice."""
        if isinstance(reply, dict) and "role" not in reply:
            choices = reply.get("choices")
            choice = choices[0] if isinstance(choices, list) and choices else reply
            if isinstance(choice, dict) and "message" in choice:
                return [choice["message"]]
        return [reply]

    def view(self, message: Json) -> View:
        role, content = _ROLES[message["role"]], message.get("content")
        unsigned, signed = gateway_thinking.taken_out(message)
        view = View(
            role,
            content if type(content) is str else "",
            tuple(map(_call, message.get("tool_calls") or ())),
            message["tool_call_id"] if role == "tool" else None,
            unknown_fields=common.other_fields(unsigned, _KNOWN_FIELDS),
            thinking=tuple(map(media.thought, signed)),
            aside=message.get("name") == ASIDE,
        )
        return common.read_content(view, content, _media) if type(content) is list else view

    def copier(self, message: Json) -> Callable[[], Json]:
        """Return a function that copies the message, quickly if it makes calls.

        Half of an agent's messages are calls. Their arguments are shared, not copied.
        """
        calls = message.get("tool_calls")
        if not calls or not is_flat(without(message, "tool_calls")):
            return copier(message)
        functions = [call.get("function") for call in calls]
        if not all(map(is_flat, [*functions, *(without(call, "function") for call in calls)])):
            return copier(message)
        return partial(_copy_of_calling, message)

    def identity(self, message: Json) -> Any:
        return common.one_spelling(message)

    def outgoing(self, message: Json) -> tuple[Json, Marks]:
        marks = []
        if isinstance(message.get(MARK), dict):
            marks.append((-1, message[MARK]))
            message = without(message, MARK)
        content = message.get("content")
        if isinstance(content, list) and (marks := marks + common.marks_on(content)):
            message = message | {"content": [without(block, MARK) for block in content]}
        unmarked, found = breakpoints.take(message.get("content"))
        if found:
            message, marks = message | {"content": unmarked}, marks + found
        if message.get("tool_calls") == []:
            message = without(message, "tool_calls")
        if content == [] or (content is None and not any(map(message.get, _SPEAKS_OTHERWISE))):
            message = message | {"content": ""}
        return message, marks

    def mark(self, message: Json, block: int, value: Json) -> None:
        if block < 0:
            message[MARK] = value
        elif message.get("content"):
            message["content"] = common.blocks_of(message["content"])
            put = breakpoints.put if breakpoints.is_breakpoint(value) else common.put_mark
            put(message["content"], block, value)

    def edited(self, message: Json, edit: Edit) -> Json:
        """Take the thinking out, or change a result's id. Calls need no unique ids here."""
        if edit.ids and message["role"] == "tool":
            return message | {"tool_call_id": edit.ids[0]}
        if edit.unsigned:
            message, _ = gateway_thinking.taken_out(message)
        if edit.unsigned and isinstance(content := message.get("content"), list):
            return message | {"content": [block for block in content if not is_signed(block)]}
        return message

    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        changed = dict(message)
        if text or message.get("content"):
            changed["content"] = common.with_text(message.get("content"), text, _media)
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
                for id_, name, arguments, *_ in view.calls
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


def _read_calling(given: Json) -> OrdinaryMessage | None:
    listed, calls = given["tool_calls"], []
    if type(listed) is not list or not listed or len(given) != 2 + ("content" in given):
        return None
    for call in listed:
        function = call.get("function") if type(call) is dict and len(call) == 3 else None
        if type(function) is not dict or len(function) != 2:
            return None
        fields = call.get("type"), call.get("id"), function.get("name"), function.get("arguments")
        if tuple(map(type, fields)) != _FOUR_STRINGS or fields[0] != "function":
            return None
        if not (is_name(fields[1]) and is_name(fields[2])):
            return None
        calls.append(Call(call["id"], function["name"], function["arguments"]))
    original, text = _copy_of_calling(given), given.get("content") or ""
    identity = [{"role": "assistant", "tool_calls": original["tool_calls"]}, text]
    view = View("assistant", text, tuple(calls))
    return OrdinaryMessage(original, view, identity, partial(_copy_of_calling, original))


def _copy_of_calling(message: Json) -> Json:
    copy = message.copy()
    calls = copy["tool_calls"] = []
    for call in message["tool_calls"]:
        calls.append(call := call.copy())
        call["function"] = call["function"].copy()
    return copy


def _call_fields(call: Json) -> tuple[str, str]:
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _call_problem(call: Any) -> str | None:
    if not isinstance(call, dict) or not is_name(call.get("id")):
        return "has no valid id"
    kind, arguments = _call_fields(call)
    body = call.get(kind)
    if not isinstance(body, dict) or not is_name(body.get("name")):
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
            return media.image(CHAT_BILLING, fields.get("url", body), fields.get("detail"))
        case "input_audio":
            return media.audio(CHAT_BILLING, fields.get("data"), fields.get("format"))
        case "file":
            return media.file(CHAT_BILLING, fields.get("file_data"))
    return None
