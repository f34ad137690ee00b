"""A Pydantic AI agent reads 30 logs in a 3,000-token window, then pages the first back in.

The model is scripted, so it needs no key. Pass a model's name to `Agent` for a real one.
"""

from __future__ import annotations

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from clawvm.integrations.pydantic_ai import ClawVMCapability


def read_log(number: int) -> str:
    """Read one log."""
    return "\n".join(f"log {number}, line {line}: all is well" for line in range(40))


def main() -> None:
    calls = [ToolCallPart("read_log", {"number": number}) for number in range(30)]
    calls.append(ToolCallPart("memory_read", {"page": "m3"}))
    replies = [
        *(ModelResponse([call]) for call in calls),
        ModelResponse([TextPart("All is well.")]),
    ]
    agent = Agent(
        FunctionModel(lambda messages, info: replies.pop(0)),
        tools=[read_log],
        capabilities=[ClawVMCapability(budget=3_000)],
    )
    messages = agent.run_sync("Check every log.").all_messages()
    (result,) = (part for part in messages[-2].parts if isinstance(part, ToolReturnPart))
    print("Messages in Pydantic AI's history:", len(messages))
    print("Read back:", result.model_response_str().splitlines()[1])


if __name__ == "__main__":
    main()
