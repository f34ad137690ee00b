"""Which session a run gets, and what the adapter leaves to the SDK and to the caller."""

import asyncio
import json
import subprocess
import sys

import agents
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseErrorEvent, ResponseTextDeltaEvent
from opentelemetry import trace

from clawvm import InvalidInputError
from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.frameworks.ledgers import (
    SECRET,
    ledger,
    ledger_reader,
    paging_in,
    quoting,
    reading,
    script,
    shown,
)
from tests.support.paths import ROOT
from tests.support.providers import Call, Reply

DONE = [assistant_message("Done.")]
TOO_LONG = "Your input exceeds the context window of this model."


def turns(spans):
    return [
        span.span_data.data
        for span in spans
        if span.export()["span_data"].get("name") == "clawvm.turn"
    ]


def streamed(runner, *arguments, **options):
    async def stream():
        result = runner.run_streamed(*arguments, **options)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(stream())


def awaited(runner, *arguments, **options):
    return asyncio.run(runner.run(*arguments, **options))


def long_history():
    items = [{"role": "user", "content": "Read them."}]
    for n in range(5):
        call = function_call("read_ledger", {"number": n}, call_id=f"c{n}")
        output = {"type": "function_call_output", "call_id": f"c{n}", "output": ledger(n)}
        items += [call.model_dump(exclude_unset=True), output]
    return items


@pytest.mark.parametrize("run", [awaited, streamed, ClawVMRunner.run_sync])
def test_a_turn_is_in_both_traces(run, runner, exporter, sdk_spans):
    model = ScriptedModel([[function_call("memory_read", {"page": "m1"}, call_id="c")], DONE])
    with trace.get_tracer("test").start_as_current_span("request") as request:
        run(runner, ledger_reader(model=model), "Hello.", session=agents.SQLiteSession("chat"))

    assert "Hello." in model.last_call.input[-1]["output"]
    ours = [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]
    assert [span.parent.span_id for span in ours] == [request.context.span_id] * 2
    assert [(t["session"], t["turn"], t["tokens"]) for t in turns(sdk_spans)] == [
        ("chat", span.attributes["clawvm.turn"], span.attributes["clawvm.tokens"]) for span in ours
    ]
    by_id = {span.span_id: span for span in sdk_spans}
    span = next(span for span in sdk_spans if turns([span]))
    while span.span_data.type != "agent":
        span = by_id[span.parent_id]
    assert span.span_data.name == "Reader" and "Hello." not in json.dumps(turns(sdk_spans))


def test_concurrent_runs_never_share_a_session(runner, vm, sdk_spans):
    async def echo(call):
        await asyncio.sleep(0)
        if len(call.input) == 1:
            return [function_call("memory_read", {"page": "m1"}, call_id="c")]
        return [assistant_message(call.input[-1]["output"])]

    async def together():
        agent = ledger_reader(model=ScriptedModel([ModelStep.respond(echo)] * 8))
        config = agents.RunConfig(group_id="one-process")
        runs = (runner.run(agent, f"Caller {n}.", run_config=config) for n in range(4))
        return await asyncio.gather(*runs)

    for number, result in enumerate(asyncio.run(together())):
        assert f"Caller {number}." in result.final_output
    assert len({turn["session"] for turn in turns(sdk_spans)}) == 4


def test_an_agent_that_runs_as_a_tool_is_fitted_in_a_session_of_its_own(
    runner, reader, endpoint, sdk_spans
):
    chief = agents.Agent("Chief", model="chief", tools=[reader.as_tool("ask", "Ask.")])
    ask = Reply(calls=[Call("ask", {"input": "Read them."})])
    endpoint.model = script(ask, *reading(8), paging_in(), quoting, ask, "Nothing.", "Done.")
    runner.run_sync(chief, "Delegate.", session=agents.SQLiteSession("audit"))

    assert SECRET in shown(endpoint.requests[-1]) and not endpoint.refusals
    sessions = [turn["session"] for turn in turns(sdk_spans)]
    assert sessions == ["audit", *[sessions[1]] * 10, "audit", sessions[12], "audit"]
    assert sessions[1] != sessions[12] and sessions[1].startswith("audit/Reader-")


@pytest.mark.parametrize("nested", [False, True], ids=["own tool", "nested agent's tool"])
@pytest.mark.parametrize("saved", [False, True], ids=["in memory", "from JSON"])
def test_a_run_that_waits_for_approval_resumes(nested, saved, runner, endpoint, vm, sdk_spans):
    @agents.function_tool(needs_approval=True)
    async def pay() -> str:
        return "Paid."

    agent = ledger_reader(tools=[pay])
    note = Call("memory_write", {"page": "notes", "content": "Asked to pay."})
    replies = [Reply(calls=[note, Call("pay")]), "Done."]
    if nested:
        agent = agents.Agent("Chief", model="chief", tools=[agent.as_tool("ask", "Ask.")])
        replies = [Reply(calls=[Call("ask", {"input": "Pay."})]), *replies, "Done."]
    endpoint.model = script(*replies)

    async def approve():
        stored = agents.SQLiteSession("audit")
        state = (await runner.run(agent, "Pay.", session=stored)).to_state()
        if saved:
            state = await agents.RunState.from_json(agent, state.to_json())
        state.approve(*state.get_interruptions())
        return await runner.run(agent, state, session=stored)

    assert asyncio.run(approve()).final_output == "Done." and not endpoint.refusals
    after = shown(endpoint.requests[-1 - nested])
    assert "Paid." in after and "now version 1" in after
    own = [turn["session"] == "audit" for turn in turns(sdk_spans)]
    assert own == ([True, False, False, True] if nested else [True, True])


def test_the_callers_filter_and_hooks_still_run(runner):
    class Hooks(agents.RunHooks):
        seen = ()

        async def on_llm_start(self, context, agent, system_prompt, input_items):
            self.seen += (system_prompt,)

        async def on_agent_end(self, context, agent, output):
            self.seen += (output,)

    async def brief(data):
        data.model_data.instructions = "Be brief."
        return data.model_data

    model, hooks = ScriptedModel([DONE]), Hooks()
    config = agents.RunConfig(model=model, call_model_input_filter=brief)
    runner.run_sync(ledger_reader(), "Go.", hooks=hooks, run_config=config)
    assert hooks.seen == ("Be brief.", "Done.")
    assert model.last_call.system_instructions == "Be brief."
    assert config.model is model and config.call_model_input_filter is brief


def refusal_event():
    return ResponseErrorEvent(
        type="error", code="context_length_exceeded", message=TOO_LONG, sequence_number=1
    )


@pytest.mark.parametrize("as_event", [False, True], ids=["raised", "as an event"])
def test_a_stream_that_is_refused_for_its_size_starts_again(as_event, runner):
    refusal = ModelStep.stream([refusal_event()]) if as_event else RuntimeError(TOO_LONG)
    model = ScriptedModel([refusal, DONE])
    assert streamed(runner, ledger_reader(model=model), long_history()).final_output == "Done."
    first, second = (len(json.dumps(call.input)) for call in model.calls)
    assert second < first


def test_a_stream_that_has_shown_text_does_not_start_again(runner):
    position = {"content_index": 0, "output_index": 0, "sequence_number": 0, "item_id": "m"}
    text = ResponseTextDeltaEvent(
        type="response.output_text.delta", delta="So", logprobs=[], **position
    )
    model = ScriptedModel([ModelStep.stream([text, refusal_event()]), DONE])
    with pytest.raises(agents.ModelBehaviorError, match="context window"):
        streamed(runner, ledger_reader(model=model), long_history())
    assert len(model.calls) == 1


@pytest.mark.parametrize("run", [awaited, streamed])
@pytest.mark.parametrize(("message", "calls"), [(TOO_LONG, 3), ("Bad key.", 1)])
def test_an_error_that_fitting_does_not_cure_reaches_the_caller(run, message, calls, runner):
    model = ScriptedModel([RuntimeError(message)] * 5)
    with pytest.raises(RuntimeError, match=message):
        run(runner, ledger_reader(model=model), long_history())
    assert len(model.calls) == calls


@pytest.mark.parametrize(
    "option",
    [{"previous_response_id": "r"}, {"conversation_id": "c"}, {"auto_previous_response_id": True}],
)
def test_a_history_on_the_server_is_refused(option, runner, reader, endpoint):
    with pytest.raises(InvalidInputError, match=f"With {next(iter(option))}, OpenAI's server"):
        runner.run_sync(reader, "Go.", **option)
    assert not endpoint.requests


@pytest.mark.parametrize("options", [{"hooks": agents.AgentHooks()}, {"run_config": {"modle": ""}}])
def test_options_that_the_sdk_refuses_are_still_refused(options, runner, reader):
    with pytest.raises(TypeError, match=r"RunHooks|modle"):
        runner.run_sync(reader, "Go.", **options)


def test_a_tool_with_one_of_our_names_is_refused(runner):
    theirs = agents.function_tool(lambda: "", name_override="memory_read")
    with pytest.raises(InvalidInputError, match="memory_tools=False"):
        runner.run_sync(ledger_reader(tools=[theirs]), "Go.")


def test_a_session_function_that_returns_nothing_is_refused(vm, reader):
    with pytest.raises(InvalidInputError, match="session id"):
        ClawVMRunner(vm, session=lambda context: None).run_sync(reader, "Go.")


def test_a_hosted_tools_credentials_are_sent_but_not_stored(runner, vm):
    settings = {"type": "mcp", "server_label": "mail", "authorization": "made-up-token"}
    model, tool = ScriptedModel([DONE]), agents.HostedMCPTool(settings)
    stored = agents.SQLiteSession("chat")
    runner.run_sync(ledger_reader(model=model, tools=[tool]), "Go.", session=stored)
    assert model.last_call.tools[0] is tool
    assert vm.session("chat", format="responses").prompt_at(1).tools[0] == {"type": "mcp"}


def test_a_missing_extra_names_the_install_command():
    program = "import sys; sys.modules['agents'] = None; import clawvm.integrations.openai_agents"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'clawvm[openai-agents]'" in run.stderr


def test_the_example_answers_and_carries_on(endpoint, redis_url, namespace, tmp_path, monkeypatch):
    example = ROOT / "examples" / "openai_agents_sdk.py"
    monkeypatch.setenv("CLAWVM_URL", redis_url)
    for number in range(8):
        (tmp_path / f"{number}.txt").write_text(ledger(number))
    reads = [Reply(calls=[Call("read", {"path": f"{number}.txt"})]) for number in range(8)]
    endpoint.model = script(*reads, "Read.", paging_in(), quoting)

    def ask(question):
        command = [sys.executable, example, question, "--budget", "3000", "--session", namespace]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    ask("Read the ledgers.")
    assert SECRET not in shown(endpoint.requests[-1])
    assert ask("What did the auditor say?").stdout.strip() == SECRET
    assert not endpoint.refusals


def test_a_remembering_users_next_conversation_finds_their_last(vm):
    runner, model = ClawVMRunner(vm, user="ann", remember=True), ScriptedModel([DONE, DONE])
    for day, ask in [("monday", "My walrus is Wallace."), ("friday", "What is my walrus called?")]:
        runner.run_sync(ledger_reader(model=model), ask, session=agents.SQLiteSession(day))
    assert "Wallace" in json.dumps(model.last_call.input)
