"""The real SDKs send `prompt.request` to an endpoint that enforces the providers' rules."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support.dialects import DIALECTS, MANUAL_THINKING
from tests.support.histories import user, words
from tests.support.providers import MODEL, Call, Reply, in_order
from tests.support.providers.anthropic import THINKING, located_blocks, open_turn
from tests.support.providers.blocks import function_output, said, tool_result
from tests.support.replicas import replica
from tests.support.sdk_agents import ASK, RULE, as_json, read_file, reading

BUDGET = 4_000
STEPS = 40


@pytest.mark.parametrize("keeps", [False, True], ids=["whole history", "kept prompt"])
@pytest.mark.parametrize("format", DIALECTS)
def test_a_long_tool_loop_fits_pages_in_and_is_recorded(
    endpoint, new_agent, redis_url, namespace, format, keeps
):
    def model(request):
        calls = [Call("read_file", {"path": f"file_{request.number}"})]
        if request.number % 3 == 2:
            calls.append(Call("read_file", {"path": f"other_{request.number}"}))
        if request.number % 20 == 19:
            calls.append(Call("memory_read", {"page": "m3"}))
        text = "Reading on." if request.number % 2 else None
        return Reply(text, calls, thinking=words(30, request.number))

    endpoint.model, endpoint.limit = model, BUDGET
    options = {"thinking": MANUAL_THINKING} if format == "anthropic" else {}
    agent = new_agent(format, BUDGET, keeps=keeps, **options)
    for _ in range(STEPS + 1):
        agent.step()
    agent.assemble()

    prompts = agent.prompts
    for request, prompt in zip(endpoint.requests, prompts, strict=False):
        assert {key: request.body[key] for key in prompt.request} == prompt.request
        assert RULE in agent.shown(prompt) and ASK in agent.shown(prompt)
        assert not prompt.faults
    for previous, prompt in pairwise(prompts):
        assert prompt.cache_break or agent.dialect.extends(prompt, previous)
    assert 3 <= sum(bool(prompt.cache_break) for prompt in prompts) <= STEPS / 2
    for step in (19, 39):
        assert read_file("file_0") not in agent.shown(prompts[step])
        assert read_file("file_0") in agent.shown(prompts[step + 1])

    with replica(redis_url, namespace) as other:
        session = other.session("agent", budget=BUDGET, format=format)
        assert session.history() == as_json(agent.history)
        for prompt in prompts:
            assert json.dumps(session.prompt_at(prompt.turn).request) == json.dumps(prompt.request)


def test_anthropics_cache_serves_each_request_from_the_one_before(endpoint, new_agent):
    endpoint.model = reading
    agent = new_agent("anthropic", 8_000)
    usages = [agent.step().usage for _ in range(30)]
    for previous, usage, prompt in zip(usages, usages[1:], agent.prompts[1:], strict=False):
        if prompt.cache_break:
            assert usage.cache_read_input_tokens, "the tools and system text were paid for again"
        else:
            cached = previous.cache_read_input_tokens + previous.cache_creation_input_tokens
            assert usage.cache_read_input_tokens == cached > 0
    assert any(prompt.cache_break for prompt in agent.prompts[1:])


def test_the_cache_is_still_found_after_many_parallel_calls(endpoint, new_agent):
    endpoint.model = in_order(Reply(calls=[Call("read_file", {"path": f"{n}"}) for n in range(15)]))
    agent = new_agent("anthropic", 8_000, run=lambda path: "Empty.")
    _, second, third = (agent.step().usage for _ in range(3))
    cached = second.cache_read_input_tokens + second.cache_creation_input_tokens
    assert third.cache_read_input_tokens == cached


@pytest.mark.parametrize("keeps", [False, True], ids=["whole history", "kept prompt"])
@pytest.mark.parametrize("interleaved", [False, True], ids=["first reply", "every reply"])
def test_a_repack_in_an_open_tool_turn_passes_the_signature_check(
    endpoint, new_agent, keeps, interleaved
):
    def model(request):
        reply = reading(request)
        thinks = interleaved or open_turn(request.body["messages"]) is None
        reply.thinking, reply.redacted = reply.thinking if thinks else None, thinks
        return reply

    def thoughts(prompt):
        return [
            block for _, _, block in located_blocks(prompt.request) if block.get("type") in THINKING
        ]

    endpoint.model, endpoint.limit = model, 8_000
    agent = new_agent("anthropic", 8_000, keeps=keeps, thinking=MANUAL_THINKING)
    while not any(prompt.repack == "overflow" for prompt in agent.prompts):
        agent.step()
    assert thoughts(agent.prompts[-2])
    repacked = len(agent.history) - 2
    for _ in range(5):
        agent.step()
    # Thinking from after the repack is valid again, so it goes back unchanged.
    assert not any(prompt.repack for prompt in agent.prompts[-3:-1])
    assert thoughts(agent.prompts[-2])[:2] == as_json(agent.history[repacked]["content"][:2])


def test_a_whole_sdk_message_can_stand_in_the_history(endpoint, vm, anthropic_client):
    endpoint.model = reading
    session, history = vm.session("s", budget=BUDGET, format="anthropic"), [user(ASK)]
    for streamed in (False, True, False):
        request = {"model": MODEL, "max_tokens": 100, **session.assemble(history).request}
        if streamed:
            with anthropic_client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = anthropic_client.messages.create(**request)
        history += [message, said("user", tool_result(message.content[-1].id))]
    sent = endpoint.requests[-1].body["messages"]
    assert [m["content"][0]["type"] for m in sent[1::2]] == ["thinking", "thinking"]


@pytest.mark.parametrize("source", ["events", "final response"])
def test_the_items_of_a_responses_stream_carry_the_history_on(endpoint, vm, openai_client, source):
    endpoint.model = lambda request: replace(reading(request), text="Reading on.")
    endpoint.limit = 2_500
    session, history = vm.session("s", budget=2_500, format="responses"), [user(ASK)]
    prompts = []
    for _ in range(6):
        prompts.append(session.assemble(history, system=RULE))
        request = {"model": MODEL, "store": False, **prompts[-1].request}
        with openai_client.responses.stream(**request) as stream:
            done = [event.item for event in stream if event.type == "response.output_item.done"]
            output = done if source == "events" else stream.get_final_response().output
        history += [*output, function_output(output[-1].call_id, read_file("a"))]

    assert {prompt.cache_break for prompt in prompts} == {None, "overflow"}
    sent = endpoint.requests[1].body["input"][1:-1]
    assert [item["type"] for item in sent] == ["reasoning", "message", "function_call"]
    assert sent[0]["encrypted_content"] == history[1].encrypted_content
    assert "parsed" not in json.dumps(sent)
    assert len(session.history()) == len(history) - 4


def test_responses_calls_are_answered_from_a_response_its_output_or_one_item(endpoint, new_agent):
    calls = [Call("read_file", {"path": "a"}), Call("memory_read", {"page": "m1"}, "read")]
    endpoint.model = in_order(Reply("Looking.", calls, thinking="Both."))
    agent = new_agent("responses", BUDGET)
    response = agent.send(agent.assemble().request)
    for reply in (response, response.output, response.output[-1], as_json(response.output)):
        (answer,) = agent.session.handle_tool_calls(reply)
        assert (answer["type"], answer["call_id"]) == ("function_call_output", "read")
        assert ASK in json.dumps(answer["output"])
    for item in response.output[:-1]:
        assert agent.session.handle_tool_calls(item) == []
