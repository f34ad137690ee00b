"""The rules of OpenAI's Responses, for a request that carries its whole history."""

from .common import (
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

MESSAGES, SYSTEM = "input", "instructions"
error_body = openai_error

# The calls that the client answers, each with an item of the same type plus "_output".
CALLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "apply_patch_call")
OUTPUTS = tuple(f"{kind}_output" for kind in CALLS)
_LONGEST_CALL_ID = 64
_ROLES = ("system", "developer", "user", "assistant")
# Codex sends the last, to OpenAI alone.
_MESSAGE_FIELDS = (
    *("type", "role", "content", "id", "status", "phase"),
    "internal_chat_message_metadata_passthrough",
)
_MEDIA = ("input_image", "input_file", "computer_screenshot")
_INPUT_PARTS = ("input_text", *_MEDIA)
_OUTPUT_PARTS = ("output_text", "refusal")
_CHAT_PARTS = ("text", "image_url", "file")
_REQUIRED = {
    "message": {"role": str, "content": (str, list)},
    "reasoning": {"summary": list},
    "function_call": {"name": str, "arguments": str},
    "custom_tool_call": {"name": str, "input": str},
    "function_call_output": {"output": (str, list)},
    "custom_tool_call_output": {"output": (str, list)},
    "computer_call_output": {"output": dict},
    "shell_call_output": {"output": list},
    "apply_patch_call_output": {"status": str},
}


def items_of(body):
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def kind_of(item):
    return item.get("type") or "message"


def validate(body, held=()):
    """`held` is the history that the provider has for `previous_response_id`."""
    require_json(body)
    items = [*held, *items_of(body)]
    require(items, "Missing required parameter: 'input'.", "input", "missing_required_parameter")
    wrong = "Invalid type for 'instructions': expected a string."
    require(isinstance(body.get("instructions"), str | None), wrong, "instructions", "invalid_type")
    for index, tool in enumerate(body.get("tools") or []):
        require_field(tool, "type", str, f"tools[{index}]")
        if tool["type"] in ("function", "custom"):
            require_field(tool, "name", str, f"tools[{index}]")
    seen = set()
    for index, item in enumerate(items):
        _check_shape(item, f"input[{index}]")
        if item.get("id"):
            require(
                item["id"] not in seen,
                f"Duplicate item found with id {item['id']}. Remove duplicate items from your "
                "input and try again.",
                "input",
            )
            seen.add(item["id"])
    _check_pairs(items)
    _check_programs(items)
    for item, following in zip(items, [*items[1:], None], strict=True):
        if kind_of(item) == "reasoning" and not (following and _is_the_models(following)):
            raise without_following(item)


def without_following(item):
    return Refusal(
        f"Item '{item.get('id')}' of type 'reasoning' was provided without its required following "
        "item.",
        "input",
    )


def _is_the_models(item):
    kind = kind_of(item)
    return item["role"] == "assistant" if kind == "message" else not kind.endswith("_output")


def _check_shape(item, where):
    kind = kind_of(item)
    for field, expected in _REQUIRED.get(kind, {}).items():
        require_field(item, field, expected, where)
    if kind in CALLS + OUTPUTS:
        require_field(item, "call_id", str, where)
        length = f"Invalid '{where}.call_id': expected a string of length 1 to {_LONGEST_CALL_ID}."
        require(0 < len(item["call_id"]) <= _LONGEST_CALL_ID, length, f"{where}.call_id")
    if kind == "message":
        require(item["role"] in _ROLES, f"Invalid value: '{item['role']}'.", where, "invalid_value")
        for field in item:
            unknown = f"Unknown parameter: '{where}.{field}'."
            require(field in _MESSAGE_FIELDS, unknown, f"{where}.{field}", "unknown_parameter")
    if kind in ("message", *OUTPUTS):
        others = _INPUT_PARTS if item.get("role") == "assistant" else _OUTPUT_PARTS
        for number, part in enumerate(_parts(item)):
            wrong = f"Invalid value: '{part.get('type')}'."
            allowed = part.get("type") not in others + _CHAT_PARTS
            require(allowed, wrong, f"{where}.content[{number}]", "invalid_value")


def _check_pairs(items):
    waiting, seen = {}, set()
    for item in items:
        kind, call_id = kind_of(item), item.get("call_id")
        if kind in CALLS:
            require(call_id not in seen, f"Duplicate call_id found: {call_id}.", "input")
            seen.add(call_id)
            waiting[call_id] = item
        elif kind in OUTPUTS:
            orphan = f"No tool call found for {kind.replace('_', ' ')} with call_id {call_id}."
            require(f"{waiting.pop(call_id, {}).get('type')}_output" == kind, orphan, "input")
    for call_id, call in waiting.items():
        missing = f"No tool output found for {call['type'].replace('_', ' ')} {call_id}."
        require(call.get("async"), missing, "input")


def _check_programs(items):
    started = set()
    for item in items:
        named = (item.get("caller") or {}).get("caller_id")
        if kind_of(item) == "program":
            started.add(item["call_id"])
        elif named := item["call_id"] if kind_of(item) == "program_output" else named:
            require(named in started, f"No program found with call_id {named}.", "input")


def _parts(item):
    content = item.get("content") or item.get("output") or []
    if isinstance(content, str):
        return [{"text": content}]
    return [content] if isinstance(content, dict) else content


def tokens(body):
    total = count(compact(body["tools"])) if body.get("tools") else 0
    total += count(body.get("instructions") or "")
    for item in items_of(body):
        if kind_of(item) in ("message", *OUTPUTS):
            sizes = (PER_MEDIUM if p.get("type") in _MEDIA else tokens_in(p) for p in _parts(item))
            total += PER_MESSAGE + sum(sizes)
        else:
            total += tokens_in(item)
    return total


def overflow(tokens, limit):
    # This one names neither number.
    return Refusal(
        "Your input exceeds the context window of this model. Please adjust your input and try "
        "again.",
        "input",
        "context_length_exceeded",
    )
