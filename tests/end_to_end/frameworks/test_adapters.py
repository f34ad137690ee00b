"""What the LangChain and Pydantic AI adapters both promise, in each framework's own loop."""

import importlib
import os
import subprocess
import sys
import threading

import pytest
from opentelemetry import trace
from pydantic import BaseModel, Field

from clawvm import AccessDeniedError, AsyncClawVM, ClawVM, InvalidInputError, ToolPolicy
from clawvm.integrations._entries import ChatEntry
from tests.support.calls import calls_to
from tests.support.frameworks.script import ASK, BUDGET, Call, Script, assert_holds_log, log, reads
from tests.support.paths import ROOT

FRAMEWORKS = ["langchain", "pydantic_ai"]
OVERFLOW = "That is more than this model takes."


@pytest.fixture(params=FRAMEWORKS)
def Harness(request):
    return importlib.import_module(f"tests.support.frameworks.with_{request.param}").Harness


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )


def results(messages):
    return [message["content"] for message in messages if message["role"] == "tool"]


def test_200_steps_keep_the_rule_page_in_and_resume_elsewhere(
    Harness, vm, redis_url, namespace, tmp_path
):
    script = Script(["Oui.", *reads(0, 200), [Call("memory_read", {"page": "m5"})], "Fini."])
    harness = Harness(script, Harness.adapter(vm, budget=BUDGET), folder=tmp_path)
    harness.run(ASK)
    assert harness.run("Start now.") == "Fini."

    script.assert_fitted()
    assert all("always answer in French" in request.text for request in script.requests)
    assert log(0) not in script.requests[-2].text
    assert_holds_log(script.requests[-1].last_result, 0)
    assert results(harness.history())[:200] == [log(number) for number in range(200)]

    second = python(
        "-m", "tests.support.frameworks.resume", Harness.__module__, redis_url, namespace, tmp_path
    )
    assert second.returncode == 0, second.stderr
    session = vm.session("chat")
    assert len(results(session.history())) == 212
    resumed = session.prompt_at(len(script.requests) + 1)
    assert resumed.cache_break in (None, "overflow")


@pytest.mark.parametrize(
    ("mode", "client"),
    [("sync", ClawVM), ("stream", ClawVM), ("async", ClawVM), ("async stream", AsyncClawVM)],
)
def test_every_way_to_run_is_fitted_and_keeps_the_history_whole(
    Harness, mode, client, vm, redis_url, namespace
):
    script = Script([*reads(0, 9), [Call("memory_read", {"page": "m3"})], "Fini."])
    harness = Harness(script, Harness.adapter(client(redis_url, namespace), budget=BUDGET))
    assert harness.run(ASK, mode=mode) == "Fini."
    script.assert_fitted()
    assert log(0) not in script.requests[-2].text
    assert_holds_log(script.requests[-1].last_result, 0)
    assert results(harness.history())[:9] == [log(number) for number in range(9)]
    assert "paged out" not in str(harness.history())
    for turn, request in enumerate(script.requests, 1):
        prompt = vm.session("chat").prompt_at(turn)
        assert request.tokens <= prompt.tokens < request.tokens + 100
        assert prompt.cache_break in (None, "overflow")


def test_parallel_reads_share_the_room_and_go_out_as_they_were_returned(Harness, vm):
    together = [Call("memory_read", {"page": f"m{page}"}) for page in (3, 5, 7, 9)]
    script = Script([*reads(0, 9), together])
    harness = Harness(script, Harness.adapter(vm, budget=BUDGET))
    harness.run(ASK)
    script.assert_fitted()
    sent = results(script.requests[-1].messages)[-4:]
    assert sent == results(harness.history())[-4:]
    assert all(f"log {number} line 0" in text for number, text in enumerate(sent))


def test_a_long_run_converts_old_messages_again_only_if_they_are_edited(Harness, vm):
    def redact() -> str:
        """Edit the history in place."""
        Harness.overwrite_first_result(script.requests[-1].native, "Redacted.")
        return "Done."

    script = Script([*reads(0, 6), [Call("redact", {})]])
    with calls_to(ChatEntry.message.func) as converted:
        Harness(script, Harness.adapter(vm, budget=32_000), [redact]).run(ASK)
    assert 1 <= [call["self"].text for call in converted].count(log(0)) <= 2
    assert results(vm.session("chat").history())[:2] == ["Redacted.", log(1)]


def test_one_agent_serves_many_users(Harness, vm):
    note = Call("memory_write", {"page": "drink", "content": "Likes jasmine tea."})
    script = Script([[note], "Noted."])
    harness = Harness(script, Harness.adapter(vm, user=Harness.context))
    harness.run("Remember my drink.", "one", context="ada")
    harness.run("What do I drink?", "two", context="ada")
    harness.run("What do I drink?", "three", context="bob")
    assert vm.user("ada").get("drink").content == "Likes jasmine tea."
    assert ["jasmine" in request.text for request in script.requests[-2:]] == [True, False]
    with pytest.raises(AccessDeniedError):
        harness.run("Show me.", "one", context="bob")


def test_the_session_can_be_a_function_of_the_run_but_must_name_one(Harness, vm):
    harness = Harness(Script([]), Harness.adapter(vm, session=Harness.context))
    harness.run("Hello", context=42)
    assert vm.session("42").history()[-1]["content"] == "Hello"
    with pytest.raises(InvalidInputError, match="session id"):
        harness.run("Hello", context=None)


def test_rules_in_memory_reach_the_model_as_system_text(Harness, vm):
    vm.shared.create("tone", "Never use emoji.", type="constraint")
    script = Script([])
    Harness(script, Harness.adapter(vm)).run("Hello")
    (request,) = script.requests
    assert [m["role"] for m in request.messages if "emoji" in m["content"]] == ["system"]


def test_without_memory_tools_none_is_offered_or_named(Harness, vm):
    script = Script(reads(0, 9))
    Harness(script, Harness.adapter(vm, budget=BUDGET, memory_tools=False)).run(ASK)
    script.assert_fitted()
    last = script.requests[-1]
    assert last.tool_names == {"read_log"}
    assert "paged out" in last.text and "memory_read" not in last.text


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_reusable_tool_is_not_run_twice(Harness, mode, redis_url, namespace):
    vm = ClawVM(redis_url, namespace, tool_policies={"read_log": ToolPolicy(reusable=True)})
    script = Script([*reads(0, 2), *reads(0, 1)])
    harness = Harness(script, Harness.adapter(vm))
    harness.run(ASK, mode=mode)
    assert harness.ran == [0, 1]
    assert_holds_log(script.requests[-1].last_result, 0)


def test_the_schema_of_structured_output_counts(Harness, vm):
    class Verdict(BaseModel):
        healthy: bool = Field(description="Whether every worker is healthy. " * 150)

    script = Script([*reads(0, 6)])
    harness = Harness(script, Harness.adapter(vm, budget=BUDGET), output=Verdict)
    script.steps.append([Call(Harness.output_tool, {"healthy": True})])
    assert harness.run(ASK) == Verdict(healthy=True)
    script.assert_fitted()
    assert vm.session("chat").prompt_at(1).tokens >= script.requests[0].tokens > 1_000


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_reported_usage_corrects_the_count(Harness, mode, vm):
    script = Script(reads(0, 10), usage=1.5)
    Harness(script, Harness.adapter(vm, budget=BUDGET)).run(ASK, mode=mode)
    script.assert_fitted(BUDGET / 1.5)


@pytest.mark.parametrize("mode", ["sync", "async stream"])
def test_an_overflow_is_fitted_again_and_retried(Harness, mode, vm):
    script = Script([*reads(0, 6), Harness.overflow(OVERFLOW), "Fini."])
    assert Harness(script, Harness.adapter(vm, budget=BUDGET)).run(ASK, mode=mode) == "Fini."
    refused, retried = script.requests[-2:]
    assert retried.tokens < refused.tokens


def test_retries_are_bounded_and_other_errors_are_not_retried(Harness, vm):
    script = Script([*reads(0, 6), *(Harness.overflow(OVERFLOW) for _ in range(5))])
    with pytest.raises(Exception, match=OVERFLOW):
        Harness(script, Harness.adapter(vm, budget=BUDGET)).run(ASK)
    assert len(script.requests) == 6 + 3

    script = Script([RuntimeError("no credit")])
    with pytest.raises(RuntimeError, match="no credit"):
        Harness(script, Harness.adapter(vm)).run(ASK, "other")
    assert len(script.requests) == 1


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_turns_nest_in_the_callers_span(Harness, mode, vm, exporter):
    harness = Harness(Script(reads(0, 1)), Harness.adapter(vm))
    with trace.get_tracer("test").start_as_current_span("request") as outer:
        harness.run(ASK, mode=mode)
    turns = [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]
    assert [span.parent.span_id for span in turns] == [outer.get_span_context().span_id] * 2


def test_a_sync_client_stays_off_the_event_loop(Harness, redis_url, namespace):
    threads = set()

    def counter(text):
        threads.add(threading.current_thread())
        return len(text) // 4

    adapter = Harness.adapter(ClawVM(redis_url, namespace, counter=counter))
    threads.clear()
    Harness(Script(reads(0, 1)), adapter).run(ASK, mode="async")
    assert threads and threading.current_thread() not in threads


def test_with_no_client_it_makes_the_default_one(Harness, redis_url, namespace, monkeypatch):
    monkeypatch.setenv("CLAWVM_URL", redis_url)
    Harness(Script([]), Harness.adapter()).run("Hello", namespace)
    with ClawVM() as vm:
        assert vm.session(namespace).history()[-1]["content"] == "Hello"
        vm.erase_session(namespace)


def test_bad_arguments_are_refused_at_once(Harness, vm):
    for options in ({"budget": 0}, {"session": ""}, {"user": ["ada"]}, {"oversize": "cut"}):
        with pytest.raises(InvalidInputError):
            Harness.adapter(vm, **options)
    with pytest.raises(InvalidInputError, match="ClawVM"):
        Harness.adapter("redis://localhost")
    with pytest.raises(TypeError, match="format"):
        Harness.adapter(vm, format="anthropic")


def test_clawvm_loads_no_framework_and_a_missing_one_gives_the_install_command():
    program = """
import importlib, sys, clawvm
assert not [name for name in sys.modules if name.startswith(("lang", "pydantic_ai", "agents"))]
for name in sys.argv[1:]:
    sys.modules[name] = None
    try:
        importlib.import_module(f"clawvm.integrations.{name}")
    except ImportError as error:
        print(error)
"""
    done = python("-c", program, *FRAMEWORKS)
    assert done.returncode == 0, done.stderr
    assert "pip install 'clawvm[langchain]'" in done.stdout
    assert "pip install 'clawvm[pydantic-ai]'" in done.stdout


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_example_reads_an_old_result_back(framework, redis_url):
    done = python(f"examples/{framework}_agent.py", CLAWVM_URL=redis_url)
    assert done.returncode == 0, done.stderr
    assert "Read back: log 0, line 0" in done.stdout


def test_usage_is_learned_under_the_models_name(Harness, vm):
    script = Script([], usage=1.5)
    Harness(script, Harness.adapter(vm)).run(f"{ASK}\n{log(0)}\n{log(1)}")
    session = vm.session("chat")
    history, tools = session.history(), session.prompt_at(1).tools[:1]
    other = session.assemble(history, tools=tools, model="another").tokens
    assert session.assemble(history, tools=tools, model="scripted").tokens > 1.2 * other


def test_rules_and_memory_add_no_message_to_the_frameworks_own(Harness, vm):
    plain, fitted = Script(["Oui."]), Script(["Oui."])
    Harness(plain, Harness.adapter(vm)).run(ASK)
    vm.erase_session("chat")
    vm.shared.create("rule", "Ask before deleting.", type="constraint")
    vm.shared.create("hours", "We close at five.")
    Harness(fitted, Harness.adapter(vm)).run(ASK)

    (without,), (sent,) = plain.requests, fitted.requests
    assert [each["role"] for each in sent.messages] == [each["role"] for each in without.messages]
    assert sent.text.count("Ask before deleting.") == sent.text.count("We close at five.") == 1


def test_the_request_stays_whole_between_two_notes(Harness, vm):
    script = Script([*reads(0, 10), "Oui.", *reads(10, 22), "Fini."])
    harness = Harness(script, Harness.adapter(vm, budget=BUDGET))
    harness.run(ASK)
    harness.run("Read the rest.")

    script.assert_fitted()
    (asked,) = [each for each in script.requests[-1].messages if each["role"] == "user"]
    assert "[ClawVM: end]\n\nRead the rest.\n\n[ClawVM: m" in asked["content"]


def test_a_remembering_users_next_conversation_finds_their_last(Harness, vm):
    script = Script(["Noted.", "Wallace.", "I do not know."])
    harness = Harness(script, Harness.adapter(vm, user=Harness.context, remember=True))
    harness.run("My walrus is called Wallace.", "monday", context="ann")
    harness.run("What is my walrus called?", "friday", context="ann")
    harness.run("What is my walrus called?", "other", context="bob")
    assert ["Wallace" in request.text for request in script.requests[1:]] == [True, False]
