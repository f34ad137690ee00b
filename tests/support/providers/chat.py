"""The rules of OpenAI's Chat Completions."""

from .common import (
    NAME,
    PER_MEDIUM,
    PER_MESSAGE,
    Refusal,
    compact,
    count,
    openai_error,
    require,
    require_field,
    require_json,
    tokens_in,
)

MESSAGES, SYSTEM = "messages", None
error_body = openai_error

_ROLES = ("system", "developer", "user", "assistant", "tool")
_MEDIA = ("image_url", "input_audio", "file")


def validate(body):
    require_json(body)
    empty = "Invalid '{}': empty array. Expected an array with minimum length 1."
    require(body.get("messages"), empty.format("messages"), "messages", "empty_array")
    require(body.get("tools") != [], empty.format("tools"), "tools", "empty_array")
    for index, tool in enumerate(body.get("tools") or []):
        require_field(tool, "type", str, f"tools[{index}]")
        require_field(tool, tool["type"], dict, f"tools[{index}]")
        _check_name(tool[tool["type"]], f"tools[{index}].{tool['type']}")
    for index, message in enumerate(body["messages"]):
        where = f"messages[{index}]"
        role, calls = message.get("role"), message.get("tool_calls")
        require(role in _ROLES, f"Invalid value: '{role}'.", f"{where}.role", "invalid_value")
        require(calls != [], empty.format(f"{where}.tool_calls"), where, "empty_array")
        null = "Invalid value for 'content': expected a string, got null."
        require(calls or message.get("content") is not None, null, f"{where}.content")
        for part in _parts(message):
            only_users = f"Invalid '{where}'. Media is only allowed for messages with role 'user'."
            require(role == "user" or part["type"] not in _MEDIA, only_users, where)
        for number, call in enumerate(calls or []):
            at, kind = f"{where}.tool_calls[{number}]", call.get("type", "function")
            require_field(call, "id", str, at)
            require_field(call, kind, dict, at)
            require_field(call[kind], "input" if kind == "custom" else "arguments", str, at)
            _check_name(call[kind], f"{at}.{kind}")
    _check_pairs(body["messages"])


def _check_name(named, where):
    require_field(named, "name", str, where)
    message = f"Invalid '{where}.name': string does not match pattern."
    require(NAME.match(named["name"]), message, f"{where}.name", "invalid_value")


def _check_pairs(messages):
    waiting = []
    for index, message in enumerate([*messages, {"role": None}]):
        if message["role"] == "tool":
            require(
                message.get("tool_call_id") in waiting,
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'.",
                f"messages.[{index}].role",
            )
            waiting.remove(message["tool_call_id"])
        else:
            require(
                not waiting,
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(waiting)}",
                "messages",
            )
            waiting = [call["id"] for call in message.get("tool_calls") or []]


def _parts(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def tokens(body):
    total = count(compact(body["tools"])) if body.get("tools") else 0
    for message in body["messages"]:
        total += PER_MESSAGE + tokens_in(message.get("tool_calls"))
        total += sum(PER_MEDIUM if p["type"] in _MEDIA else tokens_in(p) for p in _parts(message))
    return total


def overflow(tokens, limit):
    return Refusal(
        f"This model's maximum context length is {limit} tokens. However, your messages resulted "
        f"in {tokens} tokens. Please reduce the length of the messages.",
        "messages",
        "context_length_exceeded",
    )
