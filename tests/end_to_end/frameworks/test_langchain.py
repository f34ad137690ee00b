"""What is particular to LangChain and LangGraph."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from clawvm import AsyncClawVM, ClawVM, InvalidInputError, ToolPolicy
from clawvm.integrations.langchain import ClawVMMiddleware
from tests.support.frameworks.script import (
    ASK,
    BUDGET,
    SYSTEM,
    Call,
    Script,
    assert_holds_log,
    log,
    reads,
)
from tests.support.frameworks.with_langchain import Harness, Model

IMAGE = {"type": "image", "base64": "iVBORw0KGgo" * 5_000, "mime_type": "image/png"}


def reply(blocks, id, name="read_log", arguments=None, **fields):
    call = {"id": id, "name": name, "args": arguments or {"number": 0}}
    return AIMessage(blocks, tool_calls=[call], **fields)


def replies(request):
    return [message for message in request.native if isinstance(message, AIMessage)]


def save(path: str, text: str) -> str:
    """Save a file."""
    return "Saved."


def test_unchanged_messages_go_out_as_the_objects_that_came_in(vm):
    # Equal in the OpenAI format, call ids too, and told apart only by a provider's field.
    steps = [reply("", "same", additional_kwargs={"thought": n}) for n in range(11)]
    script = Script(list(steps))
    Harness(script, ClawVMMiddleware(vm, budget=BUDGET)).run(ASK)
    script.assert_fitted()
    sent = replies(script.requests[-1])
    assert 1 < len(sent) < 11
    assert all(one is other for one, other in zip(sent, steps[-len(sent) :], strict=True))


def test_an_image_counts_as_media_and_is_paged_back_in_as_it_came(vm):
    def screenshot() -> list:
        """Take one."""
        return [{"type": "text", "text": "The screen."}, IMAGE]

    page_in = [Call("memory_read", {"page": "m3"})]
    script = Script([[Call("screenshot", {})], *reads(0, 12), page_in])
    Harness(script, ClawVMMiddleware(vm, budget=5_000), [screenshot]).run(ASK)
    holds = [any(IMAGE in list(m.content) for m in request.native) for request in script.requests]
    assert (holds[1], holds[-2], holds[-1]) == (True, False, True)


def test_a_shortened_error_is_still_an_error_and_is_never_reused(redis_url, namespace):
    runs = []

    @tool
    def build() -> str:
        """Build it."""
        runs.append(1)
        raise ToolException("\n".join(map(log, range(9 if len(runs) == 1 else 1))))

    build.handle_tool_error = True
    vm = ClawVM(redis_url, namespace, tool_policies={"build": ToolPolicy(reusable=True)})
    script = Script([[Call("build", {})]] * 2)
    Harness(script, ClawVMMiddleware(vm, budget=BUDGET), [build]).run(ASK)
    script.assert_fitted()
    result = script.requests[1].native[-1]
    assert (result.status, result.name, "shortened" in result.text) == ("error", "build", True)
    assert len(runs) == 2


@pytest.mark.parametrize(
    "thinking",
    [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2ln"},
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "c2ln"}},
        {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "c2ln"}},
    ],
    ids=lambda block: block["type"],
)
def test_claudes_thinking_goes_back_only_until_a_repack(thinking, vm):
    use = {"type": "tool_use", "name": "read_log", "input": {"number": 0}}
    script = Script([reply([thinking, use | {"id": f"t{n}"}], f"t{n}") for n in range(8)])
    Harness(script, ClawVMMiddleware(vm, budget=BUDGET)).run(ASK)
    turns = [vm.session("chat").prompt_at(turn) for turn in range(1, 10)]
    repack = next(index for index, prompt in enumerate(turns) if prompt.repack == "overflow")
    assert all(each.content[0] == thinking for each in replies(script.requests[repack - 1]))
    *after, spacer = replies(script.requests[repack])
    assert spacer.content == "[ClawVM: continue]"
    assert after and all(each.content == [use | {"id": each.tool_calls[0]["id"]}] for each in after)


@pytest.mark.parametrize("encrypted", [10, 4_000])
def test_a_shortened_call_keeps_its_reasoning_or_else_is_paged_out(encrypted, vm):
    arguments = {"path": "a.txt", "text": "\n".join(map(log, range(9)))}
    reasoning = {"type": "reasoning", "id": "rs_1", "encrypted_content": "gA7x" * encrypted}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "save"}
    blocks = [reasoning, call | {"arguments": json.dumps(arguments)}]
    script = Script([reply(blocks, "c", "save", arguments)])
    Harness(script, ClawVMMiddleware(vm, budget=BUDGET), [save]).run(ASK)
    script.assert_fitted()
    if encrypted > 10:
        assert not replies(script.requests[-1]) and "paged out" in script.requests[-1].text
        return
    (sent,) = replies(script.requests[-1])
    shortened = sent.tool_calls[0]["args"]
    assert shortened["path"] == "a.txt" and "omitted" in shortened["text"]
    assert (sent.content[0], sent.content[1]["id"]) == (reasoning, "fc_1")
    assert json.loads(sent.content[1]["arguments"]) == shortened


def test_a_call_without_a_result_is_repaired_in_the_request_only(vm):
    script = Script([])
    agent = create_agent(Model(script=script), middleware=[ClawVMMiddleware(vm)])
    state = agent.invoke({"messages": [("user", ASK), reply("", "lost"), ("user", "Well?")]})
    assert "outcome unknown" in script.requests[0].last_result
    assert not any(isinstance(message, ToolMessage) for message in state["messages"])


def test_runs_without_a_thread_never_share_a_session(vm):
    note = Call("memory_write", {"page": "pin", "content": "The PIN is 4711."})
    script = Script([[note], [Call("memory_read", {"page": "m1"})], "Noted."])
    agent = create_agent(Model(script=script), middleware=[ClawVMMiddleware(vm)])
    hello = HumanMessage("Hello there", id="1")
    agent.invoke({"messages": [hello]})
    assert "Hello there" in script.requests[-1].last_result
    agent.invoke({"messages": [hello]})
    assert "4711" not in script.requests[-1].text


def test_a_subagent_has_a_session_of_its_own(vm):
    inner = Script([*reads(0, 1), [Call("memory_read", {"page": "m3"})], "Healthy."])
    adapter = ClawVMMiddleware(vm)
    subagent = Harness(inner, adapter).agent

    def delegate() -> str:
        """Ask the subagent."""
        return subagent.invoke({"messages": [("user", "Check log 0.")]})["messages"][-1].text

    Harness(Script([[Call("delegate", {})]]), adapter, [delegate]).run(ASK)
    assert_holds_log(inner.requests[-1].last_result, 0)
    second = vm.session("chat").prompt_at(2)
    assert (second.messages[-1]["content"], second.cache_break) == ("Healthy.", None)


def test_an_async_client_serves_only_async_runs(redis_url, namespace):
    adapter = ClawVMMiddleware(AsyncClawVM(redis_url, namespace))
    agent = create_agent(Model(script=Script([])), middleware=[adapter])
    assert asyncio.run(agent.ainvoke({"messages": "Hello"}))["messages"][-1].text == "Done."
    with pytest.raises(InvalidInputError, match="Pass a ClawVM"):
        agent.invoke({"messages": "Hello"})


def test_a_hand_built_graph_is_fitted_and_pages_in(vm):
    def read_log(number: int) -> str:
        """Read one log."""
        return log(number)

    script = Script([*reads(0, 9), [Call("memory_read", {"page": "m3"})]])
    model, memory = Model(script=script), ClawVMMiddleware(vm, budget=BUDGET)
    tools = [read_log, *memory.tools]

    def call_model(request):
        return ModelResponse([model.bind_tools(request.tools).invoke(request.messages)])

    def chat(state):
        request = ModelRequest(model=model, messages=state["messages"], tools=tools)
        return {"messages": memory.wrap_model_call(request, call_model).result}

    graph = StateGraph(MessagesState).add_node(chat).add_node(ToolNode(tools))
    graph.add_edge(START, "chat").add_conditional_edges("chat", tools_condition)
    graph.add_edge("tools", "chat")
    messages = [("system", SYSTEM), ("user", ASK)]
    graph.compile().invoke({"messages": messages}, {"configurable": {"thread_id": "graph"}})
    script.assert_fitted()
    assert_holds_log(script.requests[-1].last_result, 0)
    assert vm.session("graph").prompt_at(11).tokens >= script.requests[-1].tokens


def test_a_deferred_tool_counts_as_nothing(vm):
    huge = tool(description=log(0) * 30, extras={"defer_loading": True})(save)
    script = Script([])
    Harness(script, ClawVMMiddleware(vm, budget=BUDGET), [huge]).run(ASK)
    assert len(script.requests) == 1
