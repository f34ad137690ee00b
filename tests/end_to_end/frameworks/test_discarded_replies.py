"""No adapter runs the memory calls of a reply that was refused or cut off."""

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.messages import AIMessage
from openai.types.responses import ResponseOutputRefusal
from pydantic_ai import messages as ai

from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.frameworks import with_langchain, with_pydantic_ai
from tests.support.frameworks.script import Script
from tests.support.memory import contents_of

NOTE = {"page": "notes", "content": "Is allergic to"}


def assert_only_the_second_ran(vm, told):
    assert "not run" in told
    assert contents_of(vm.user("u1")) == {"notes": "Is allergic to nuts."}


def play(Harness, vm, reply, mode="sync"):
    script = Script([reply, [("memory_write", NOTE | {"content": "Is allergic to nuts."})]])
    Harness(script, Harness.adapter(vm, user="u1")).run("Note it.", mode=mode)
    assert_only_the_second_ran(vm, script.requests[1].last_result)


@pytest.mark.parametrize(
    ("metadata", "mode"),
    [
        ({"stop_reason": "refusal"}, "sync"),
        ({"finish_reason": "length"}, "async"),
        ({"finish_reason": "MAX_TOKENS"}, "sync"),
        ({"status": "incomplete"}, "sync"),
    ],
)
def test_langchain(vm, metadata, mode):
    call = {"id": "cut", "name": "memory_write", "args": NOTE}
    reply = AIMessage("", tool_calls=[call], response_metadata=metadata)
    play(with_langchain.Harness, vm, reply, mode)


@pytest.mark.parametrize(
    "fields", [{"finish_reason": "length"}, {"provider_details": {"finish_reason": "refusal"}}]
)
def test_pydantic_ai(vm, fields):
    reply = ai.ModelResponse([ai.ToolCallPart("memory_write", NOTE, "cut")], **fields)
    play(with_pydantic_ai.Harness, vm, reply)


@pytest.mark.parametrize("refused", [False, True], ids=["cut off", "refused"])
def test_openai_agents(vm, refused):
    agents.set_trace_processors([])
    message = assistant_message("Noting")
    if refused:
        message.content = [ResponseOutputRefusal(type="refusal", refusal="No.")]
    else:
        message.status = "incomplete"
    whole = function_call("memory_write", NOTE | {"content": "Is allergic to nuts."}, call_id="b")
    cut = function_call("memory_write", NOTE, call_id="a")
    model = ScriptedModel([[message, cut], [whole], [assistant_message("Done.")]])
    result = ClawVMRunner(vm, user="u1").run_sync(agents.Agent("A", model=model), "Note it.")
    outputs = [item["output"] for item in result.to_input_list() if "output" in item]
    assert_only_the_second_ran(vm, outputs[0])
