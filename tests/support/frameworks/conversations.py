"""One conversation in each of the three frameworks, behind the same few calls."""

import asyncio
import json

import agents
import openai

from clawvm.integrations import pydantic_ai
from clawvm.integrations.openai_agents import ClawVMRunner, degraded
from tests.support import providers
from tests.support.frameworks import ledgers, with_langchain, with_pydantic_ai
from tests.support.frameworks.script import BUDGET, Script

ID = "chat"


class _Scripted:
    def __init__(self, vm, endpoint, **options):
        self._script = Script([])
        adapter = self.harness.adapter(vm, budget=BUDGET, **options)
        self._agent = self.harness(self._script, adapter)

    def say(self, ask, *steps, stream=False):
        """Each step is a text, a list of `script.Call`s, or a function that returns one."""
        self._script.steps = _Lazy(steps)
        output = self._agent.run(ask, ID, "async stream" if stream else "sync")
        self._script.assert_fitted()
        return output

    @property
    def shown(self):
        return self._script.requests[-1].text


class _Lazy(list):
    def pop(self, at):
        step = super().pop(at)
        return step() if callable(step) else step


class LangChain(_Scripted):
    harness = with_langchain.Harness

    @property
    def mark(self):
        state = self._agent.agent.get_state({"configurable": {"thread_id": ID}})
        return state.values["messages"][-1].response_metadata.get("clawvm_degraded")


class PydanticAI(_Scripted):
    harness = with_pydantic_ai.Harness

    @property
    def mark(self):
        return pydantic_ai.degraded(self._agent.result)


class AgentsSDK:
    def __init__(self, vm, endpoint, **options):
        agents.set_trace_processors([])
        self._runner, self._endpoint = ClawVMRunner(vm, budget=BUDGET, **options), endpoint
        self._session = agents.SQLiteSession(ID)
        self._agent = ledgers.ledger_reader(tools=[_read_log])

    def say(self, ask, *steps, stream=False):
        left = _Lazy(steps)

        def model(_):
            step = left.pop(0) if left else "Done."
            if isinstance(step, str):
                return step
            return providers.Reply(calls=[providers.Call(*call) for call in step])

        async def run():
            # The SDK's own client would outlive this event loop.
            async with openai.AsyncOpenAI(max_retries=0) as client:
                config = {"model": agents.OpenAIResponsesModel(providers.MODEL, client)}
                options = {"session": self._session, "max_turns": 50, "run_config": config}
                if not stream:
                    return await self._runner.run(self._agent, ask, **options)
                result = self._runner.run_streamed(self._agent, ask, **options)
                async for _ in result.stream_events():
                    pass
                return result

        self._endpoint.model, self._endpoint.limit = model, BUDGET
        result = asyncio.run(run())
        assert not self._endpoint.refusals
        self.mark = degraded(result)
        return result.final_output

    @property
    def shown(self):
        return json.dumps(self._endpoint.requests[-1].body)


@agents.function_tool(name_override="read_log")
def _read_log(number: int) -> str:
    """Read one log."""
    return with_langchain.log(number)


FRAMEWORKS = [LangChain, PydanticAI, AgentsSDK]
