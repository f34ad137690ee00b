"""Erasing a conversation erases its subagents' sessions, and no other."""

import uuid

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from clawvm.integrations.langchain import ClawVMMiddleware
from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.frameworks.script import Script
from tests.support.frameworks.with_langchain import Model
from tests.support.histories import user
from tests.support.memory import keys_holding


@pytest.fixture
def secrets():
    """What is said in the conversation `chat`, and in those whose ids only start like it."""
    return {id: uuid.uuid4().hex for id in ("chat", "chat/2", "chat|2", "chats")}


def assert_only_chat_is_erased(vm, redis_url, secrets):
    assert vm.erase_session("chat")
    kept = {id for id, secret in secrets.items() if keys_holding(redis_url, secret)}
    assert kept == secrets.keys() - {"chat"}
    assert not vm.erase_session("chat")


def test_an_agent_that_ran_as_a_tool(vm, redis_url, secrets):
    agents.set_trace_processors([])
    done = [assistant_message("Done.")]
    for id, secret in secrets.items():
        helper = agents.Agent("Read/Write", model=ScriptedModel([done]))
        model = ScriptedModel([[function_call("ask", {"input": secret}, call_id="c")], done])
        chief = agents.Agent("Chief", model=model, tools=[helper.as_tool("ask", "Ask.")])
        ClawVMRunner(vm, session=id).run_sync(chief, "Delegate.")
    assert_only_chat_is_erased(vm, redis_url, secrets)


@pytest.mark.parametrize("checkpointer", [None, True], ids=["for one call", "for the thread"])
def test_a_subgraph(vm, redis_url, secrets, checkpointer):
    model, middleware = Model(script=Script([])), [ClawVMMiddleware(vm)]
    agent = create_agent(model, middleware=middleware, checkpointer=checkpointer)
    graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    graph = graph.compile(checkpointer=InMemorySaver())
    for id, secret in secrets.items():
        graph.invoke({"messages": secret}, {"configurable": {"thread_id": id}})
    assert_only_chat_is_erased(vm, redis_url, secrets)


def test_one_with_no_recorded_parent_is_known_by_its_id_and_owner(vm):
    run, task = uuid.uuid4().hex, uuid.uuid4()
    subs = {"chat": "u1", f"chat/Reader-{run}": "u1", f"chat|tools:{task}|1": "u1"}
    others = {f"chat/Other-{run}": "u2", f"chat/2/Reader-{run}": "u1", "chat/Reader-1": "u1"}
    sessions = {id: vm.session(id, user=owner) for id, owner in (subs | others).items()}
    for session in sessions.values():
        session.assemble([user("Hello.")])
    vm.erase_session("chat")
    assert {id for id, session in sessions.items() if session.history()} == others.keys()
