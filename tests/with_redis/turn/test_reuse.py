import time

import pytest

from clawvm import ClawVM, InvalidInputError, ToolPolicy
from tests.support.contract import assert_contract
from tests.support.histories import assistant, call, result, user, words

POLICIES = {"lookup": ToolPolicy(reusable=True), "quote": ToolPolicy(reusable=True, lifetime=60)}


@pytest.fixture
def vm(redis_url, namespace):
    with ClawVM(redis_url, namespace, tool_policies=POLICIES) as client:
        yield client


def ran(session, tool, content="the answer", **arguments):
    history = [user("go"), assistant(None, call("a", tool, **arguments)), result("a", content)]
    session.assemble(history)
    return history


def again(session, tool, **arguments):
    return session.handle_tool_calls(assistant(None, call("b", tool, **arguments)))


def test_a_repeat_is_answered_on_any_replica_and_marked(vm, redis_url, namespace):
    ran(vm.session("s"), "lookup", x=1, y=[2])
    with ClawVM(redis_url, namespace, tool_policies=POLICIES) as other:
        (answer,) = again(other.session("s"), "lookup", y=[2], x=1)
    assert answer["tool_call_id"] == "b"
    assert answer["content"].startswith("[ClawVM: not run again")
    assert answer["content"].endswith("\nthe answer")


def test_other_tools_arguments_and_sessions_always_run(vm):
    ran(vm.session("s"), "deploy", x=1)
    ran(vm.session("t"), "lookup", x=2**70)
    assert again(vm.session("s"), "deploy", x=1) == []
    assert again(vm.session("t"), "lookup", x=2**70 + 1) == []
    assert again(vm.session("s"), "lookup", x=2**70) == []


def test_reuse_does_not_extend_a_lifetime(vm, monkeypatch):
    session, start = vm.session("s"), time.time()
    history = ran(session, "quote")
    monkeypatch.setattr(time, "time", lambda: start + 40)
    reply = assistant(None, call("b", "quote"))
    (answer,) = session.handle_tool_calls(reply)
    session.assemble([*history, reply, answer])

    monkeypatch.setattr(time, "time", lambda: start + 80)
    assert again(session, "quote") == []


@pytest.mark.parametrize(
    "remove",
    [
        lambda session: session.reset(),
        lambda session: session.assemble([user("go")]),
        lambda session: session.memory.erase("m3"),
    ],
    ids=["reset", "edit", "erasure"],
)
def test_a_result_that_is_gone_is_not_reused(vm, remove):
    session = vm.session("s")
    ran(session, "lookup")
    assert again(session, "lookup")
    remove(session)
    assert again(session, "lookup") == []


def test_erasing_a_result_erases_its_reuse(vm):
    session = vm.session("s")
    history, reply = ran(session, "lookup", "a secret"), assistant(None, call("b", "lookup"))
    session.assemble([*history, reply, *session.handle_tool_calls(reply)])
    session.memory.erase("m3")
    assert "a secret" not in str(session.history())


@pytest.mark.parametrize("memory_tools", [True, False])
def test_a_large_result_is_reused_only_if_the_model_can_read_on(vm, memory_tools):
    session = vm.session("s", budget=2_000, memory_tools=memory_tools)
    history, reply = ran(session, "lookup", words(9_000)), assistant(None, call("b", "lookup"))

    answers = session.handle_tool_calls(reply)

    assert bool(answers) == memory_tools
    if answers:
        prompt = session.assemble([*history, reply, *answers])
        assert_contract(prompt, history[:1], 2_000)
        assert prompt.messages[-1] == answers[0]
        assert "start=" in answers[0]["content"]


def test_a_lifetime_needs_reuse():
    with pytest.raises(InvalidInputError):
        ToolPolicy(lifetime=5)


def test_editing_the_history_does_not_renew_a_lifetime(vm):
    session = vm.session("s")
    history = ran(session, "quote")
    session.assemble([user("go on"), *history[1:]])
    assert again(session, "quote") == []


@pytest.mark.parametrize("failed", [False, True])
def test_a_result_marked_as_an_error_is_not_reused(vm, failed):
    def asks(call_id):
        use = {"type": "tool_use", "id": call_id, "name": "lookup", "input": {}}
        return {"role": "assistant", "content": [use]}

    answer = {"type": "tool_result", "tool_use_id": "a", "content": "busy", "is_error": failed}
    session = vm.session("s", format="anthropic")
    session.assemble([user("go"), asks("a"), user([answer])])
    assert len(session.handle_tool_calls(asks("b"))) == (not failed)
