"""Tools, tool calls and cache marks are limited in number."""

import pytest

from clawvm import InvalidInputError

TOO_MANY = 20_001
ASK = {"role": "user", "content": "Go."}


def reply(format):
    ids = [f"c{number}" for number in range(TOO_MANY)]
    if format == "responses":
        return [
            {"type": "function_call", "call_id": i, "name": "f", "arguments": "{}"} for i in ids
        ]
    if format == "anthropic":
        blocks = [{"type": "tool_use", "id": i, "name": "f", "input": {}} for i in ids]
        return {"role": "assistant", "content": blocks}
    function = {"name": "f", "arguments": "{}"}
    calls = [{"id": i, "type": "function", "function": function} for i in ids]
    return {"role": "assistant", "tool_calls": calls}


def refused(match, call, *arguments, **options):
    with pytest.raises(InvalidInputError, match=match) as raised:
        call(*arguments, **options)
    assert raised.value.code == "TOO_LARGE"


def test_too_many_tools(vm):
    refused("20,000 tools", vm.session("s").assemble, [ASK], tools=[{}] * TOO_MANY)


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_too_many_calls(vm, format):
    session, calls = vm.session("s", format=format), reply(format)
    refused("20,000 tool calls", session.handle_tool_calls, calls)
    refused("20,000 tool calls", session.append, calls if format == "responses" else [calls])


def test_too_many_cache_marks(vm):
    block = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
    session = vm.session("s", format="anthropic")
    refused("20,000 cache marks", session.assemble, [ASK | {"content": [block] * TOO_MANY}])
    assert session.history() == []
