"""Originals come back exactly, and no object is shared with the caller."""

import copy
import json

import pytest
from openai.types.chat import ChatCompletionMessage

from tests.support.contract import assert_contract, assert_same_request, shown, text_of
from tests.support.histories import (
    ODD_TEXTS,
    agent_history,
    assistant,
    call,
    image,
    opening,
    play,
    read_text,
    result,
    step,
    system,
    text,
    tool,
    user,
)
from tests.support.replicas import digest, digests_in_new_process, replica


def scribble_on(value):
    """Change every list and dict in place, at every depth."""
    if isinstance(value, dict):
        for item in value.values():
            scribble_on(item)
        value["content"] = "scribbled"
    elif isinstance(value, list):
        for item in value:
            scribble_on(item)
        value.append("scribbled")


@pytest.mark.parametrize("odd", ODD_TEXTS, ids=lambda odd: ascii(odd[:12]))
def test_any_text_round_trips(vm, redis_url, namespace, odd):
    odd_call = call("a") | {"function": {"name": "run", "arguments": odd}}
    history = [system(odd), user(odd), assistant(odd, odd_call), result("a", odd) | {odd: odd}]

    prompt = vm.session("s", budget=4_000).assemble(history, tools=[tool(description=odd)])

    assert_contract(prompt, history, 4_000)
    with replica(redis_url, namespace) as other:
        session = other.session("s", budget=4_000)
        assert session.history() == history
        assert_same_request(session.prompt_at(1), prompt)
        assert read_text(session, "m3").encode("utf-8")


def test_a_control_token_is_plain_text(vm):
    token = "<|endoftext|>"
    history = [user(token * 50), assistant(None, call("a")), result("a", token * 50)]
    tools = [tool(description=token * 50)]

    prompt = vm.session("s", budget=4_000).assemble(history, tools=tools)

    assert prompt.messages == history
    assert tools[0] in prompt.tools
    assert prompt.tokens > 3 * 50 * 5


def test_numbers_and_key_order_reach_a_new_process(vm, redis_url, namespace):
    numbers = {"z": 10**34 + 1, "y": -(2**63) - 1, "x": 2**64, "b": [1.0, 1, True, 1e-7, -0.0]}
    history = [{"extra": numbers | {"a": [[], {}, None]}, "content": "Hello.", "role": "user"}]

    prompt = vm.session("s", budget=4_000).assemble(history)

    assert json.dumps(prompt.messages) == json.dumps(history)
    expected = (digest(history), [digest(prompt.request)])
    assert digests_in_new_process(redis_url, namespace, "s", [1]) == expected


def test_unknown_fields_and_blocks_pass_through(vm):
    custom = {"id": "b", "type": "custom", "custom": {"name": "patch", "input": "*** Begin"}}
    history = [
        user([text("Look."), {"type": "hologram", "frames": [1, 2]}]) | {"name": "ann"},
        assistant(None, call("a") | {"signature": "c2ln"}, custom) | {"reasoning": "Hmm."},
        result("a", "Done.") | {"name": "read_file"},
        result("b", "Patched."),
    ]

    assert vm.session("s", budget=4_000).assemble(history).messages == history


def test_the_callers_objects_are_never_modified(vm):
    marked = text("half \ud83d") | {"cache_control": {"type": "ephemeral"}}
    history = [*agent_history(20), user([marked, image()]), assistant(None, call("unanswered"))]
    history += step("large", 20_000)
    tools = [tool()]
    before = json.dumps([history, tools])

    play(vm.session("s", budget=4_000), history, 4_000, tools)

    assert json.dumps([history, tools]) == before


def test_changing_the_input_afterwards_changes_nothing(vm):
    session, history, tools = vm.session("s", budget=3_000), agent_history(20), [tool()]
    prompt = session.assemble(history, tools=tools)
    expected = copy.deepcopy(prompt.request)

    scribble_on(history)
    scribble_on(tools)

    assert prompt.request == session.prompt_at(1).request == expected
    assert session.history() == agent_history(20)


def test_changing_what_was_returned_changes_nothing(vm):
    history = agent_history(20)
    history[1] = user([text("Look."), image()])
    expected = play(vm.session("twin", budget=4_000), history, 4_000, [tool()])
    expected = [copy.deepcopy(prompt.request) for prompt in expected]
    session = vm.session("s", budget=4_000)

    for turn, request in enumerate(expected, start=1):
        prompt = session.assemble(history[: 2 * turn], tools=[tool()])
        assert prompt.request == session.prompt_at(turn).request == request
        assert session.history() == history[: 2 * turn]
        for returned in (prompt.request, session.prompt_at(turn).request, session.history()):
            scribble_on(returned)


def test_sdk_objects_are_taken_as_the_data_they_stand_for(vm):
    reply = assistant(None, call("a", path="notes.txt"))
    session = vm.session("s", budget=4_000)
    history = [*opening(), ChatCompletionMessage.model_validate(reply), result("a", "Tea.")]

    prompt = session.assemble(history)

    plain = [*opening(), reply, result("a", "Tea.")]
    assert json.loads(json.dumps(prompt.messages)) == session.history() == plain
    history[2] = history[2].model_dump()
    assert session.assemble(history).turn == prompt.turn


def test_sdk_objects_may_be_nested_in_a_message(vm):
    reply = assistant(None, call("a"))
    sdk_calls = ChatCompletionMessage.model_validate(reply).tool_calls
    session = vm.session("s", budget=4_000)

    session.append([*opening(), assistant(None, *sdk_calls), result("a", "Tea.")])

    assert session.assemble().messages == [*opening(), reply, result("a", "Tea.")]


def test_an_sdk_reply_can_be_answered(vm):
    session = vm.session("s", budget=4_000)
    session.assemble(opening())
    reply = ChatCompletionMessage.model_validate(
        assistant(None, call("r", "memory_read", page="m1"))
    )

    answers = session.handle_tool_calls(reply)

    assert text_of(opening()[1]) in shown(answers)
