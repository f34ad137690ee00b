"""A LangChain agent reads 30 logs in a 3,000-token window, then pages the first back in.

The model is scripted, so it needs no key. Pass a model's name to `create_agent` for a real one.
"""

from __future__ import annotations

from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from clawvm.integrations.langchain import ClawVMMiddleware


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self


def call(id: str, name: str, **arguments: Any) -> AIMessage:
    return AIMessage("", tool_calls=[{"id": id, "name": name, "args": arguments}])


def read_log(number: int) -> str:
    """Read one log."""
    return "\n".join(f"log {number}, line {line}: all is well" for line in range(40))


def main() -> None:
    reads = [call(f"call_{number}", "read_log", number=number) for number in range(30)]
    replies = [*reads, call("call_30", "memory_read", page="m3"), AIMessage("All is well.")]
    agent = create_agent(
        ScriptedModel(messages=iter(replies)),
        [read_log],
        middleware=[ClawVMMiddleware(budget=3_000)],
    )
    state = agent.invoke({"messages": [{"role": "user", "content": "Check every log."}]})
    print("Messages in LangChain's history:", len(state["messages"]))
    print("Read back:", state["messages"][-2].text.splitlines()[1])


if __name__ == "__main__":
    main()
