"""The rules of Anthropic's Messages. Signatures are checked in `signatures`."""

from itertools import pairwise

from .common import (
    NAME,
    PER_MEDIUM,
    PER_MESSAGE,
    Refusal,
    compact,
    count,
    require,
    require_json,
    tokens_in,
)

MESSAGES, SYSTEM = "messages", "system"
THINKING = ("thinking", "redacted_thinking")
MOST_MARKS = 4

_REQUIRED = {
    "text": {"text": str},
    "image": {"source": dict},
    "document": {"source": dict},
    "thinking": {"thinking": str, "signature": str},
    "redacted_thinking": {"data": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "server_tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
}
_ONLY_IN = dict.fromkeys((*THINKING, "tool_use"), "assistant") | {"tool_result": "user"}
_ERROR_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


def blocks_of(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def located_blocks(body):
    """Each tool and block with its path and role, in the order that a cache reads them."""
    for index, tool in enumerate(body.get("tools") or []):
        yield f"tools.{index}", "tools", tool
    for index, block in enumerate(blocks_of(body.get("system"))):
        yield f"system.{index}", "system", block
    for index, message in enumerate(body["messages"]):
        for number, block in enumerate(blocks_of(message["content"])):
            yield f"messages.{index}.content.{number}", message["role"], block


def _inner(block):
    return blocks_of(block.get("content")) if block.get("type") == "tool_result" else []


def marks_on(block):
    return [b["cache_control"] for b in [*_inner(block), block] if b.get("cache_control")]


def lifetimes(body):
    """The lifetime of each cache mark, by its path."""
    marks = [(at, mark) for at, _, block in located_blocks(body) for mark in marks_on(block)]
    marks += [("cache_control", body["cache_control"])] if body.get("cache_control") else []
    return [(where, mark.get("ttl", "5m")) for where, mark in marks]


def validate(body):
    require_json(body)
    messages = body.get("messages")
    require(messages, "messages: at least one message is required")
    for index, message in enumerate(messages):
        _check_message(message, f"messages.{index}", last=index == len(messages) - 1)
    opens = [block["type"] for block in blocks_of(messages[0]["content"])][:1] == ["compaction"]
    require(
        opens or messages[0]["role"] == "user", 'messages: first message must use the "user" role'
    )
    for where, role, block in located_blocks(body):
        (_check_tool if role == "tools" else _check_block)(block, where, role)
    names = [tool["name"] for tool in body.get("tools") or [] if "name" in tool]
    require(len(names) == len(set(names)), "tools: Tool names must be unique.")
    _check_pairs(messages)
    _check_toolsets(messages)
    _check_server_pairs(messages)
    _check_system_places(messages)
    _check_marks(body)
    if (body.get("thinking") or {}).get("type") == "enabled":
        _check_open_turn(messages)


def _check_message(message, where, last):
    role, content = message.get("role"), message.get("content")
    fields = ("role", "content", *(("clear_at", "output_config") if role == "system" else ()))
    for field in message:
        require(field in fields, f"{where}.{field}: Extra inputs are not permitted")
    require(role in ("user", "assistant", "system"), f'messages: Unexpected role "{role}".')
    require(isinstance(content, str | list), f"{where}.content: Input should be a valid list")
    require(
        content or (last and role == "assistant") or message.get("output_config"),
        f"{where}: all messages must have non-empty content except for the optional final "
        "assistant message",
    )
    require(
        message.get("clear_at") != "next_user_message"
        or not any(map(marks_on, blocks_of(content))),
        f"{where}: cache_control is not permitted on a message with clear_at",
    )
    require(
        not content or blocks_of(content)[-1].get("type") != "thinking",
        f"{where}: The final block in an assistant message cannot be `thinking`.",
    )


def _check_tool(tool, where, _):
    both = f"Tool '{tool.get('name')}' cannot have both defer_loading=true and cache_control set."
    require(not (tool.get("defer_loading") and tool.get("cache_control")), both)
    if tool.get("type") in (None, "custom", "function"):
        require("input_schema" in tool, f"{where}.custom.input_schema: Field required")
        pattern = f"{where}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        require(NAME.match(tool.get("name", "")), pattern)


def _check_block(block, where, role):
    kind = block.get("type")
    require(kind, f"{where}.type: Field required")
    for field, expected in _REQUIRED.get(kind, {}).items():
        require(isinstance(block.get(field), expected), f"{where}.{kind}.{field}: Field required")
    only = _ONLY_IN.get(kind, role)
    require(only == role, f"{where}: `{kind}` blocks can only be in `{only}` messages")
    require(role != "system" or kind == "text", f"{where}.type: Input should be 'text'")
    if kind == "text":
        section = where.partition(".")[0]
        require(block["text"], f"{section}: text content blocks must be non-empty")
        blank = f"{section}: text content blocks must contain non-whitespace text"
        require(block["text"].strip(), blank)
    elif kind in THINKING:
        marked = f"{where}.{kind}.cache_control: Extra inputs are not permitted"
        require("cache_control" not in block, marked)
    elif kind == "tool_use":
        pattern = f"{where}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        require(NAME.match(block["id"]), pattern)
    elif kind == "tool_result":
        empty = f"{where}.tool_result: content cannot be empty if `is_error` is true"
        require(block.get("content") or not block.get("is_error"), empty)
        if isinstance(block.get("content"), list):
            for number, inner in enumerate(block["content"]):
                _check_block(inner, f"{where}.content.{number}", role)
                mixed = (
                    f"{where}.tool_result: all content must be type `text` if `is_error` is true"
                )
                require(inner["type"] == "text" or not block.get("is_error"), mixed)


def _check_pairs(messages):
    waiting, answered, seen = [], [], set()
    for index, message in enumerate([*messages, {"content": []}]):
        blocks = list(enumerate(blocks_of(message["content"])))
        for number, block in blocks:
            if block["type"] != "tool_result":
                continue
            where, call_id = f"messages.{index}.content.{number}", block["tool_use_id"]
            require(
                call_id not in answered,
                f"{where}: each tool_use must have a single result. Found multiple `tool_result` "
                f"blocks with id: {call_id}",
            )
            require(
                call_id in waiting,
                f"{where}: unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. Each "
                "`tool_result` block must have a corresponding `tool_use` block in the previous "
                "message.",
            )
            # A result that comes after other content does not count as an answer.
            if number == len(answered):
                answered.append(call_id)
        missing = ", ".join(call_id for call_id in waiting if call_id not in answered)
        require(
            not missing,
            f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {missing}. Each `tool_use` block must have a corresponding "
            "`tool_result` block in the next message.",
        )
        waiting, answered = [], []
        for number, block in blocks:
            if block["type"] == "tool_use":
                repeated = f"messages.{index}.content.{number}: `tool_use` ids must be unique"
                require(block["id"] not in seen, repeated)
                seen.add(block["id"])
                waiting.append(block["id"])


def _check_toolsets(messages):
    calls = {}
    for where, _, block in located_blocks({"messages": messages}):
        if block["type"] == "tool_use":
            calls[block["id"]] = block.get("toolset_name"), block["name"]
        elif block["type"] == "tool_result":
            toolset, name = calls[block["tool_use_id"]]
            require(block.get("toolset_name") == toolset, f"{where}.toolset_name: must match")
            if (toolset, name) == ("browser", "list_tabs") and not block.get("is_error"):
                kinds = [each["type"] for each in _inner(block)]
                require(kinds == ["browser_state"], f"{where}: must be one `browser_state` block")


def _check_server_pairs(messages):
    """A server's result may come in a later reply, but a user's own words end the wait for it."""
    waiting, last_reply, last_words = {}, None, 0
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            last_reply = index
        elif any(block["type"] != "tool_result" for block in blocks_of(message["content"])):
            last_words = index
        for number, block in enumerate(blocks_of(message["content"])):
            kind = block["type"]
            if kind in ("server_tool_use", "mcp_tool_use"):
                waiting[block["id"]] = index, block["name"]
            elif kind.endswith("_tool_result"):
                require(
                    waiting.pop(block["tool_use_id"], None),
                    f"messages.{index}.content.{number}: unexpected `tool_use_id` found in "
                    f"`{kind}` blocks: {block['tool_use_id']}. Each `{kind}` block must have a "
                    "corresponding `server_tool_use` block before it.",
                )
    for call_id, (index, name) in waiting.items():
        # Code that the server runs can call the client's tools over several replies.
        callers = [b.get("caller") or {} for b in blocks_of(messages[last_reply]["content"])]
        running = index == last_reply or call_id in [each.get("tool_id") for each in callers]
        require(
            running and last_words < index,
            f"messages.{index}: `{name}` tool use with id `{call_id}` was found without a "
            f"corresponding `{name}_tool_result` block",
        )


def _check_system_places(messages):
    """The SDK does not state this rule. It is from the errors that users of the API report."""
    said = [(index, message) for index, message in enumerate(messages) if message["content"]]
    for (before, first), (after, second) in pairwise(said):
        roles = first["role"], second["role"]
        require(
            roles != ("assistant", "system")
            or blocks_of(first["content"])[-1]["type"].endswith("_tool_result"),
            f"messages.{after}: role 'system' must follow a 'user' message or an 'assistant' "
            "message ending in a server tool result",
        )
        require(
            roles != ("system", "user"),
            f"messages.{before}: role 'system' must precede an 'assistant' message or end the "
            "array",
        )


def _check_marks(body):
    marks = lifetimes(body)
    require(
        len(marks) <= MOST_MARKS,
        f"A maximum of {MOST_MARKS} blocks with cache_control may be provided. Found {len(marks)}.",
    )
    short = False
    for where, ttl in marks:
        require(ttl in ("5m", "1h"), f"{where}.cache_control.ttl: Input should be '5m' or '1h'")
        require(
            not (short and ttl == "1h"),
            f"{where}.cache_control.ttl: a ttl='1h' cache_control block must not come after a "
            "ttl='5m' cache_control block. Note that blocks are processed in the following order: "
            "`tools`, `system`, `messages`.",
        )
        short = ttl == "5m"


def open_turn(messages):
    """Where the model's turn began, if the request ends in tool results."""
    start = None
    for index in reversed(range(len(messages))):
        blocks = blocks_of(messages[index]["content"])
        if messages[index]["role"] == "assistant":
            if index == len(messages) - 1:
                break
            start = index
        elif blocks and blocks[-1]["type"] != "tool_result":
            break
    return start


def _check_open_turn(messages):
    if (start := open_turn(messages)) is not None:
        kind = blocks_of(messages[start]["content"])[0]["type"]
        require(
            kind in THINKING,
            f"messages.{start}.content.0.type: Expected `thinking` or `redacted_thinking`, but "
            f"found `{kind}`. When `thinking` is enabled, a final `assistant` message must start "
            "with a thinking block (preceeding the lastmost set of `tool_use` and `tool_result` "
            "blocks). We recommend you include thinking blocks from previous turns. To avoid this "
            "requirement, disable `thinking`.",
        )


def without_mark(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


def block_tokens(role, block):
    kind = block.get("type")
    if role == "tools":
        return count(compact(without_mark(block)))
    if kind in ("tool_use", "server_tool_use"):
        return count(block["name"]) + count(compact(block["input"]))
    if kind == "tool_result":
        return sum(block_tokens(role, inner) for inner in _inner(block))
    if kind in ("image", "document"):
        source = block["source"]
        if source["type"] in ("text", "content"):
            return tokens_in(source.get("data") or source.get("content"))
        return PER_MEDIUM
    return count(block["text"]) if kind == "text" else tokens_in(block)


def tokens(body):
    blocks = sum(block_tokens(role, block) for _, role, block in located_blocks(body))
    return blocks + PER_MESSAGE * len(body["messages"])


def overflow(tokens, limit):
    return Refusal(f"prompt is too long: {tokens} tokens > {limit} maximum")


def error_body(status, message, param=None, code=None):
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_0"}
