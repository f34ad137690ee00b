"""What only the Responses format has, judged by its validator."""

import json

import pytest

from clawvm import InvalidInputError
from tests.support.contract import answered_calls, text_of
from tests.support.dialects import DIALECTS
from tests.support.histories import user, words
from tests.support.providers import Call, Reply
from tests.support.providers.blocks import (
    custom_call,
    custom_output,
    function_call,
    function_output,
    output_message,
    reasoning,
    said,
    tool_use,
)
from tests.support.providers.responses import kind_of
from tests.support.sdk_agents import ASK, RULE, as_json

DIALECT = DIALECTS["responses"]


@pytest.fixture
def assemble(vm):
    def assemble(history, budget=4_000, **fields):
        session = vm.session("s", budget=budget, format="responses")
        prompt = session.assemble(history, system=RULE, **fields)
        DIALECT.assert_contract(prompt, DIALECT.read(history, RULE), budget)
        assert session.history() == history
        return prompt

    return assemble


def items(prompt, kind):
    return [item for item in prompt.messages if kind_of(item) == kind]


def test_reasoning_stays_or_goes_with_the_item_after_it_at_any_budget(endpoint, new_agent, vm):
    def model(request):
        thought, call = words(60, request.number), Call("read_file", {"path": words(40)})
        replies = [Reply(words(400), []), Reply(None, [call]), Reply(words(50), [call, call])]
        reply = replies[request.number % 3]
        return Reply(reply.text, reply.calls, thinking=thought)

    endpoint.model = model
    agent = new_agent("responses", 100_000, run=lambda path: "Empty.")
    for number in range(15):
        agent.step()
        if number % 3 == 0:
            agent.add(user(f"Question {number}?"))
    history, kept = as_json(agent.history), set()
    for budget in range(1_000, 7_000, 300):
        session = vm.session(f"at-{budget}", budget=budget, format="responses")
        prompt = session.assemble(history, system=RULE)
        endpoint.limit = budget
        # The endpoint knows the pairs that it issued, and refuses either half alone.
        agent.send(prompt.request)
        assert all(item in history for item in items(prompt, "reasoning"))
        assert all(item["phase"] for item in prompt.messages if item.get("role") == "assistant")
        kept.add(len(items(prompt, "reasoning")))
    assert 15 in kept and len(kept) >= 3


def test_reasoning_that_nothing_follows_is_left_out(assemble):
    prompt = assemble([user(ASK), reasoning("rs_1"), user("Stop."), reasoning("rs_2")])
    assert not items(prompt, "reasoning")


@pytest.mark.parametrize("call_id", ["call_1", "c" * 64], ids=["short", "longest"])
def test_one_call_id_goes_out_unique_and_the_same_on_later_turns(assemble, call_id):
    history, ids = [user(ASK)], {}
    for number in range(20):
        output = function_output(call_id, f"file_{number}\n{words(300, number)}")
        history += [function_call(call_id, path=f"file_{number}"), output]
        for call, result in answered_calls(DIALECT.read(assemble(history).messages)):
            path = json.loads(call["function"]["arguments"])["path"]
            assert f"{path}\n" in text_of(result)
            assert ids.setdefault(path, call["id"]) == call["id"]
    assert len(ids) == 20


def test_a_custom_tools_raw_input_is_whole_or_plainly_absent(assemble):
    tools = [{"type": "custom", "name": "patch", "format": {"type": "text"}}]
    history, patches = [user(ASK)], {}
    for number, size in enumerate([100, 900, 100, 6_000, 900, 900, 900, 100]):
        patches[f"c{number}"] = patch = f"*** Begin Patch\n{words(size, number)}"
        history += [custom_call(f"c{number}", patch), custom_output(f"c{number}")]
        prompt = assemble(history, 3_000, tools=tools)
        assert prompt.tools[0] == tools[0]
        for call in items(prompt, "custom_tool_call"):
            assert call["input"] == patches[call["call_id"]] or "*** Begin" not in call["input"]
    assert prompt.messages[-2:] == history[-2:]


@pytest.mark.parametrize(
    "call",
    [
        custom_call("a"),
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "apply_patch_call", "call_id": "a", "operation": {"type": "delete_file"}},
        {"type": "computer_call", "call_id": "a", "action": {"type": "screenshot"}},
    ],
    ids=kind_of,
)
def test_any_kind_of_call_can_go_unanswered(assemble, call):
    assemble([user(ASK), reasoning("rs_1"), call, user("Never mind.")])


def test_built_in_tools_keep_their_shapes_when_results_are_too_large(assemble):
    outcome = {"type": "exit", "exit_code": 0}
    history = [user(ASK)]
    for number, size in enumerate([50, 9_000, 50]):
        shell = {"type": "shell_call", "call_id": f"s{number}", "action": {"commands": ["ls"]}}
        output = [{"stdout": words(size), "stderr": "", "outcome": outcome}]
        history += [shell, {"type": "shell_call_output", "call_id": f"s{number}", "output": output}]
        # The validator holds each kind of output to its own shape.
        prompt = assemble(history)
        for item in items(prompt, "shell_call_output"):
            assert all(set(entry) == set(output[0]) for entry in item["output"])
    assert prompt.messages[-2:] == history[-2:]


def test_a_kept_prompt_that_ends_in_a_shrunk_reply_can_be_continued(vm):
    session = vm.session("s", budget=1_500, format="responses")
    history = [user(ASK), output_message(words(3_000))]
    more = [function_call("a"), function_output("a")]
    session.assemble(session.assemble(history).messages + more)
    assert session.history() == history + more


def test_anthropics_tool_calls_are_refused_and_not_sent_on_as_content(vm):
    history = [user(ASK), said("assistant", tool_use("a"))]
    with pytest.raises(InvalidInputError, match=r"Message 1 .* Anthropic's format"):
        vm.session("s", format="responses").assemble(history)


def test_server_tools_and_unknown_items_pass_through_or_leave_whole(assemble):
    tools, history = [{"type": "web_search"}], [user(ASK)]
    for number in range(15):
        action = {"type": "search", "query": f"refund {number}"}
        reply = [
            reasoning(f"rs_{number}"),
            {
                "type": "web_search_call",
                "id": f"ws_{number}",
                "status": "completed",
                "action": action,
            },
            {"type": "new_kind", "n": [number, None]},
            output_message(words(200, number), id=f"msg_{number}", phase="final_answer"),
        ]
        history += [*reply, user(f"Question {number}?")]
        prompt = assemble(history, 3_000, tools=tools)
        assert prompt.messages[-5:-1] == reply
        assert prompt.tools[0] == tools[0]
    assert len(items(prompt, "web_search_call")) < 15
