"""No adapter's memory tools take a request past OpenAI's limit of 128 tools."""

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message

from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.frameworks import with_langchain, with_pydantic_ai
from tests.support.frameworks.script import Script

pytestmark = pytest.mark.parametrize(("theirs", "sent"), [(126, 128), (127, 127)])


def function(number):
    def run() -> str:
        """Do it."""
        return "Done."

    run.__name__ = f"tool_{number}"
    return run


@pytest.mark.parametrize("Harness", [with_langchain.Harness, with_pydantic_ai.Harness])
def test_middleware(vm, Harness, theirs, sent):
    script = Script([])
    Harness(script, Harness.adapter(vm), [function(n) for n in range(theirs - 1)]).run("Go.")
    assert len(script.requests[0].tools) == sent


def test_openai_agents(vm, theirs, sent):
    agents.set_trace_processors([])
    model = ScriptedModel([[assistant_message("Done.")]])
    tools = [agents.function_tool(function(n)) for n in range(theirs)]
    ClawVMRunner(vm).run_sync(agents.Agent("A", model=model, tools=tools), "Go.")
    assert len(model.calls[0].tools) == sent
