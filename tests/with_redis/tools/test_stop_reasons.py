"""`handle_tool_calls` runs no call of a whole reply that was refused or cut off."""

import json

import pytest

ARGUMENTS = {"page": "plan", "content": "Half a thought", "scope": "session"}
FUNCTION = {"name": "memory_write", "arguments": json.dumps(ARGUMENTS)}


def choice(stop):
    call = {"id": "w1", "type": "function", "function": FUNCTION}
    return {"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": stop}


def completion(stop):
    return {"object": "chat.completion", "choices": [choice(stop)]}


def message(stop):
    call = {"type": "tool_use", "id": "w1", "name": "memory_write", "input": ARGUMENTS}
    return {"type": "message", "role": "assistant", "content": [call], "stop_reason": stop}


def items(status):
    return [{"type": "function_call", "call_id": "w1", "status": status, **FUNCTION}]


def response(status):
    return {"object": "response", "status": status, "output": items("completed")}


@pytest.mark.parametrize(
    ("format", "reply", "discarded", "whole"),
    [
        ("openai", completion, "content_filter", "tool_calls"),
        ("openai", choice, "length", "stop"),
        ("anthropic", message, "refusal", "tool_use"),
        ("anthropic", message, "schema_enforcement_failed", "tool_use"),
        ("anthropic", message, "max_tokens", "tool_use"),
        ("responses", response, "incomplete", "completed"),
        ("responses", items, "incomplete", "completed"),
    ],
)
def test_only_a_whole_replys_calls_are_run(vm, format, reply, discarded, whole):
    session = vm.session("s", format=format)
    (result,) = session.handle_tool_calls(reply(discarded))
    assert "w1" in str(result) and "not run" in str(result)
    assert session.memory.get("plan") is None
    session.handle_tool_calls(reply(whole))
    assert session.memory.get("plan").content == "Half a thought"
