"""The SDK's own loop and model classes, against an endpoint that enforces the provider's rules."""

import asyncio
import json
import subprocess
import sys

import agents
import pytest
from openai import AsyncOpenAI, BadRequestError
from pydantic import create_model

from clawvm import AsyncClawVM, BudgetError, ClawVM, ToolPolicy
from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.frameworks.ledgers import (
    BUDGET,
    INSTRUCTIONS,
    RULE,
    SECRET,
    ledger,
    ledger_reader,
    paging_in,
    quoting,
    reading,
    script,
    shown,
    tool_names,
)
from tests.support.paths import ROOT
from tests.support.providers import MODEL, Call, Failure, Reply


def outputs(items):
    return [item["output"] for item in items if item.get("type") == "function_call_output"]


def history(vm, name, **options):
    return vm.session(name, format="responses", **options).history()


def test_two_hundred_steps_keep_the_rule_page_in_and_resume_in_another_process(
    runner, reader, endpoint, vm, redis_url, namespace, tmp_path
):
    endpoint.model = script(
        "Noted.", *reading(200), paging_in("m5"), quoting, paging_in("m5"), quoting
    )
    stored = agents.SQLiteSession("audit", tmp_path / "history.db")
    runner.run_sync(reader, RULE, session=stored)
    result = runner.run_sync(reader, "Read them all.", session=stored, max_turns=None)

    assert result.final_output == SECRET
    assert SECRET not in shown(endpoint.requests[-2])
    assert outputs(asyncio.run(stored.get_items()))[:200] == [ledger(n) for n in range(200)]

    arguments = [redis_url, namespace, tmp_path / "history.db", "Once more?"]
    resumed = subprocess.run(
        [sys.executable, "-m", "tests.support.frameworks.ledgers", *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert resumed.stdout.strip() == SECRET, resumed.stderr
    assert len(endpoint.requests) == 205 and not endpoint.refusals
    for request in endpoint.requests:
        assert request.tokens <= BUDGET
        assert RULE in shown(request) and request.body["instructions"] == INSTRUCTIONS
    session = vm.session("audit", format="responses")
    assert {session.prompt_at(turn).repack for turn in range(2, 206)} == {None, "overflow"}


def test_a_run_fits_pages_in_and_leaves_the_sdks_history_whole(runner, reader, endpoint, vm):
    vm.shared.create("rounding", RULE, type="constraint")
    endpoint.model = script(*reading(8), paging_in(), quoting)
    stored = agents.SQLiteSession("audit")
    result = runner.run_sync(reader, "Read them.", session=stored)

    assert result.final_output == SECRET and not endpoint.refusals
    assert SECRET not in shown(endpoint.requests[-2])
    assert all(RULE in str(request.body) for request in endpoint.requests)
    items = asyncio.run(stored.get_items())
    assert items == result.to_input_list()
    assert outputs(items)[:8] == [ledger(n) for n in range(8)]
    assert history(vm, "audit") == items[:-1]
    assert result.last_agent is reader and len(reader.tools) == 1


def test_the_same_run_overflows_without_the_adapter(reader, endpoint):
    endpoint.model = script(*reading(8), "Done.")
    with pytest.raises(BadRequestError, match="context window"):
        agents.Runner.run_sync(reader, "Read them.")


@pytest.mark.parametrize(
    ("client", "api"),
    [(ClawVM, agents.OpenAIResponsesModel), (AsyncClawVM, agents.OpenAIChatCompletionsModel)],
)
def test_a_streamed_run_fits_and_pages_in(client, api, endpoint, redis_url, namespace):
    endpoint.model = script(*reading(10), paging_in(), quoting)

    async def stream():
        vm = client(redis_url, namespace)
        reader = ledger_reader(model=api(MODEL, AsyncOpenAI()))
        result = ClawVMRunner(vm, budget=BUDGET).run_streamed(reader, "Read.", max_turns=20)
        raw = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
        await vm.close() if client is AsyncClawVM else vm.close()
        return [event.delta for event in raw if event.type == "response.output_text.delta"]

    deltas = asyncio.run(stream())
    assert len(deltas) > 1 and "".join(deltas) == SECRET
    assert SECRET not in shown(endpoint.requests[-2]) and not endpoint.refusals


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nest_handoff_history": True},
        {"input_filter": lambda data: data.clone(input_history="Go.")},
    ],
    ids=["plain", "nested history", "filtered"],
)
def test_calls_after_a_handoff_fit_and_go_to_that_agents_model(options, runner, endpoint):
    clerk = ledger_reader(name="Clerk", instructions="File them.", model="second")
    reader = ledger_reader(handoffs=[agents.handoff(clerk, **options)])
    search = Reply(calls=[Call("memory_read", {"query": "auditor vault"})])
    handing_off = Reply(calls=[Call("transfer_to_clerk")])
    endpoint.model = script(*reading(8), handing_off, *reading(8, 8), search, quoting)
    result = runner.run_sync(reader, "Read them.", max_turns=20)

    assert result.final_output == SECRET and result.last_agent is clerk
    assert not endpoint.refusals
    assert [r.body["model"] for r in endpoint.requests] == [MODEL] * 9 + ["second"] * 10
    assert endpoint.requests[-1].body["instructions"] == "File them."


@pytest.mark.parametrize("where", ["tool", "handoff", "output", "instructions"])
def test_everything_that_the_model_reads_counts(where, runner, endpoint):
    text = "word " * BUDGET
    other = agents.Agent("Other")
    changes = {
        "tool": {"tools": [other.as_tool("other", text)]},
        "handoff": {"handoffs": [agents.handoff(other, tool_description_override=text)]},
        "output": {"output_type": create_model("Answer", __doc__=text, total=(int, ...))},
        "instructions": {"instructions": lambda context, agent: text},
    }
    with pytest.raises(BudgetError):
        runner.run_sync(ledger_reader(**changes[where]), "Go.")
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("agent", "config"),
    [
        ({"model": None}, None),
        ({"model": "gpt-5.2"}, None),
        ({"model": "gpt-4.1"}, {"model": "gpt-5.2", "model_settings": {"max_tokens": 70}}),
        ({"model": "gpt-5.2"}, {"model": "gpt-4.1"}),
        ({"model_settings": {"tool_choice": "required", "temperature": 0.3}}, None),
        ({"output_type": int, "tools": [*ledger_reader().tools, agents.WebSearchTool()]}, None),
    ],
)
def test_a_request_that_fits_is_the_one_that_the_sdk_would_send(agent, config, vm, endpoint):
    first = Reply(calls=[Call("read_ledger", {"number": 1}, id="call_1")])
    endpoint.model = lambda request: '{"response": 1}' if request.number % 2 else first
    for runner in (agents.Runner, ClawVMRunner(vm, memory_tools=False)):
        runner.run_sync(ledger_reader(**agent), "Go.", run_config=config)
    for request in endpoint.requests:
        for item in request.body["input"]:
            item.pop("id", None)
    bodies = [request.body for request in endpoint.requests]
    assert bodies[2:] == bodies[:2]


def test_the_model_saves_a_fact_for_the_user_in_the_context(vm, reader, endpoint):
    runner = ClawVMRunner(vm, session=lambda c: c["ticket"], user=lambda c: c["user"])
    saving = Reply(calls=[Call("memory_write", {"page": "notes", "content": "Prefers tea."})])
    endpoint.model = script(saving, "Saved.", "Tea.", "No idea.")
    for ticket, user in enumerate(["ann", "ann", "bob"]):
        runner.run_sync(reader, "Hello.", context={"ticket": ticket, "user": user})

    assert vm.user("ann").get("notes").content == "Prefers tea."
    assert ["Prefers tea." in shown(r) for r in endpoint.requests[2:]] == [True, False]
    assert len(history(vm, "2", user="bob")) == 1


def test_parallel_reads_share_the_room_and_arrive_as_they_were_answered(runner, reader, endpoint):
    reads = [Call("memory_read", {"page": f"m{page}"}) for page in (3, 5, 7, 9, 11)]
    endpoint.model = script(*reading(8), Reply(calls=reads), "Done.")
    result = runner.run_sync(reader, "Read them.")
    assert outputs(endpoint.requests[-1].body["input"])[-5:] == outputs(result.to_input_list())[-5:]
    assert not endpoint.refusals


def test_no_memory_tool_is_offered_or_named_where_none_can_run(vm, runner, reader, endpoint):
    endpoint.model = script(*reading(8), "Done.", *reading(1))
    ClawVMRunner(vm, budget=BUDGET, memory_tools=False).run_sync(reader, "Read them.")
    stopping = ledger_reader(tool_use_behavior="stop_on_first_tool")
    assert runner.run_sync(stopping, "Read one.").final_output == ledger(0)
    assert not any("memory_" in json.dumps(request.body) for request in endpoint.requests)


def test_a_reusable_tool_runs_again_only_after_a_failure(redis_url, namespace, endpoint):
    runs = []

    @agents.function_tool
    async def read_ledger(number: int) -> str:
        runs.append(number)
        if runs == [0]:
            raise OSError("The disk is busy.")
        return ledger(number)

    endpoint.model = script(*reading(1), *reading(7), *reading(1), quoting)
    policies = {"read_ledger": ToolPolicy(reusable=True)}
    with ClawVM(redis_url, namespace, tool_policies=policies) as vm:
        result = ClawVMRunner(vm, budget=BUDGET).run_sync(ledger_reader(tools=[read_ledger]), "Go.")
    assert result.final_output == SECRET and runs == [0, *range(7)]


def test_an_overflow_is_fitted_again_and_usage_prevents_the_next(runner, reader, endpoint):
    def shrinking_the_window(request):
        endpoint.multiplier = 1.6
        return reading(1, 3)[0]

    endpoint.model = script(*reading(3), shrinking_the_window, *reading(15, 4), "Done.")
    assert runner.run_sync(reader, "Read them.", max_turns=30).final_output == "Done."
    assert 1 <= len(endpoint.refusals) <= 2


def test_reported_usage_keeps_another_tokeniser_within_the_budget(runner, reader, endpoint):
    endpoint.multiplier, endpoint.model = 1.6, script(*reading(15), "Done.")
    assert runner.run_sync(reader, "Read them.", max_turns=30).final_output == "Done."
    assert not endpoint.refusals


def test_the_sdks_own_retry_sends_the_same_request(runner, endpoint):
    retry = agents.ModelRetrySettings(
        max_retries=1,
        backoff={"initial_delay": 0},
        policy=agents.retry_policies.provider_suggested(),
    )
    endpoint.model = script(Failure(500, headers={"x-should-retry": "true"}), "Done.")
    model = agents.OpenAIResponsesModel(MODEL, AsyncOpenAI(max_retries=0))
    runner.run_sync(ledger_reader(model=model, model_settings={"retry": retry}), "Go.")
    first, second = endpoint.requests
    assert first.body == second.body
    assert tool_names(second) == ["read_ledger", "memory_read", "memory_write"]
