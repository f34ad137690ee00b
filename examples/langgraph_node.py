"""A hand-built LangGraph node whose model calls fit a token budget. It needs no key.

    pip install '.[langchain]'
    python examples/langgraph_node.py

Put system messages first in `messages`. Nodes of one graph that keep separate histories each need
a middleware with its own `session`.
"""

from __future__ import annotations

import uuid
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from clawvm import ClawVM
from clawvm.integrations.langchain import ClawVMMiddleware


class StandIn(FakeListChatModel):
    def bind_tools(self, *args: Any, **options: Any) -> StandIn:
        return self


def main() -> None:
    model = StandIn(responses=["Hello."])  # Or any chat model.
    vm = ClawVM()
    memory = ClawVMMiddleware(vm, budget=32_000)
    tools = [*memory.tools]  # And yours.

    def call_model(request: ModelRequest) -> ModelResponse:
        return ModelResponse([request.model.bind_tools(request.tools).invoke(request.messages)])

    def chat(state: MessagesState) -> dict[str, Any]:
        # An async node awaits awrap_model_call instead.
        request = ModelRequest(model=model, messages=state["messages"], tools=[*tools])
        return {"messages": memory.wrap_model_call(request, call_model).result}

    # wrap_tool_call answers repeats of the tools that a ToolPolicy declares reusable.
    run_tools = ToolNode(tools, wrap_tool_call=memory.wrap_tool_call)
    graph = StateGraph(MessagesState).add_node(chat).add_node(run_tools)
    graph.add_edge(START, "chat").add_conditional_edges("chat", tools_condition)
    graph.add_edge("tools", "chat")

    thread = f"graph-{uuid.uuid4().hex[:8]}"
    with vm:
        start: MessagesState = {"messages": [HumanMessage("Hello")]}
        state = graph.compile().invoke(start, {"configurable": {"thread_id": thread}})
        tokens = vm.session(thread).prompt_at(1).tokens
    print(f"{state['messages'][-1].content} The request took {tokens} tokens.")


if __name__ == "__main__":
    main()
