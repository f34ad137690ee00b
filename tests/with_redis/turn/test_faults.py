"""The paper's six regressions. Those that a harness can cause are shown beside that baseline."""

import json

import pytest
from typer.testing import CliRunner

from clawvm import ClawVM, ConflictError, ToolPolicy
from clawvm.cli import app
from tests.support.histories import assistant, call, result, user, words

RULE = "Never deploy on Fridays."
ORDER = "order 17: " + words(400, "order")


def kinds(prompt):
    return [fault.kind for fault in prompt.faults]


def lookup(call_id="a", **arguments):
    return assistant(None, call(call_id, "lookup", **(arguments or {"id": 17, "full": True})))


def until_evicted(session):
    history = [user("Look up order 17."), lookup(), result("a", ORDER)]
    session.assemble(history)
    for step in range(12):
        history += [assistant(None, call("b", path=f"f{step}")), result("b", words(500, step))]
        prompt = session.assemble(history)
    assert ORDER not in str([message["content"] for message in prompt.messages]).replace(
        "\\n", "\n"
    )
    return history


@pytest.fixture(params=[True, False], ids=["clawvm", "baseline"])
def sound(request):
    return request.param


def test_rules_after_a_compaction(vm):
    vm.shared.create("fridays", RULE, type="bootstrap")
    session = vm.session("s", budget=2_000)
    history = until_evicted(session)

    session.compact()
    prompt = session.assemble(history)

    assert RULE in str(prompt.messages)
    assert kinds(prompt) == []


def test_dirty_state_at_a_reset(vm):
    session = vm.session("s", user="u1")
    session.assemble([user("hello")])
    with session.stage("user") as tx:
        tx.append("notes", "Moved house.")

    session.reset()

    assert vm.user("u1").get("notes").content == "Moved house."
    assert kinds(session.assemble([user("again")])) == []


def test_usage_that_jumps_over_any_threshold_in_one_turn(vm):
    session, history = vm.session("s", user="u1", budget=2_000), [user("hello")]
    assert session.assemble(history).tokens < 400
    with session.stage("user") as tx:
        tx.append("notes", "Moved house.")

    prompt = session.assemble([*history, assistant(words(5_000)), user("go on")])

    assert prompt.repack == "overflow"
    assert vm.user("u1").get("notes").content == "Moved house."


def test_a_denied_recall(vm, sound):
    session, history = vm.session("s"), [user("the code is 4821"), assistant("noted")]
    session.assemble(history)
    session.reset()
    history.append(user("what was the code?"))
    session.assemble(history)
    reply = assistant(None, call("r", "memory_read", page="m1"))
    (answer,) = session.handle_tool_calls(reply)
    assert "denied" in answer["content"]

    shown = (
        answer if sound else result("r", "No results found.")
    )  # A harness that drops the status.

    assert kinds(session.assemble([*history, reply, shown])) == ([] if sound else ["silent_recall"])


def test_a_destructive_write(vm):
    session = vm.session("s", user="u1")
    vm.user("u1").create("notes", "Allergic to nuts.")
    write = call("w", "memory_write", page="notes", op="replace", content="Likes tea.")

    session.handle_tool_calls(assistant(None, write))

    assert vm.user("u1").get("notes").content == "Allergic to nuts."
    rejected = session.assemble([user("hello")]).rejected
    assert [each.code for each in rejected] == ["DESTRUCTIVE_OP"]
    with pytest.raises(ConflictError):
        vm.user("u1").replace("notes", "Likes tea.")


def test_a_tool_called_again_after_its_result_was_evicted(redis_url, namespace, sound):
    with ClawVM(redis_url, namespace, tool_policies={"lookup": ToolPolicy(reusable=sound)}) as vm:
        session = vm.session("s", budget=2_000)
        history = until_evicted(session)
        reply = lookup("c", full=True, id=17)

        answers = session.handle_tool_calls(reply)
        prompt = session.assemble([*history, reply, *(answers or [result("c", ORDER)])])

    assert bool(answers) == sound
    assert ORDER in prompt.messages[-1]["content"]
    assert [(f.kind, f.page) for f in prompt.faults] == (
        [] if sound else [("duplicate_tool", "m3")]
    )


def test_the_same_content_by_another_call_is_a_refetch_on_any_replica(vm, redis_url, namespace):
    history = until_evicted(vm.session("s", budget=2_000))
    with ClawVM(redis_url, namespace) as other:
        prompt = other.session("s").assemble([*history, lookup("c", name="x"), result("c", ORDER)])
    assert [(fault.kind, fault.page) for fault in prompt.faults] == [("refetch", "m3")]


def test_a_repeat_with_a_new_result_and_a_page_in_are_no_faults(vm):
    session = vm.session("s", budget=2_000)
    history = [*until_evicted(session), lookup("c"), result("c", "order 17: shipped")]
    assert not session.assemble(history).faults
    reply = assistant(None, call("r", "memory_read", page="m3"))
    assert not session.assemble([*history, reply, *session.handle_tool_calls(reply)]).faults


def test_the_command_lists_faults_alerts_and_thrash(vm, redis_url, namespace):
    session = vm.session("s", budget=2_000)
    history = until_evicted(session)
    for _ in range(2):  # The first repeat finds it evicted, the second resident.
        history += [lookup("c"), result("c", ORDER)]
        session.assemble(history)

    def run(*arguments):
        options = ["--url", redis_url, "--namespace", namespace]
        return CliRunner().invoke(app, ["faults", *arguments, *options]).stdout

    (report,) = json.loads(run("--json"))
    assert [(f["turn"], f["kind"], f["page"]) for f in report["faults"]] == [
        (14, "duplicate_tool", "m3")
    ]
    assert (report["alerts"], report["hits"], report["thrash"]) == (1, 13, 2 / 14)
    assert "its call ran again" in run("s")
    assert "0 faults." in run("s", "--kind", "refetch")
    assert "0 faults." in run("s", "--turn", "3")
