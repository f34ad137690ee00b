"""Each turn is one span with a child for each phase, and holds none of the conversation."""

import asyncio
from collections import Counter
from itertools import pairwise

import pytest
from opentelemetry import trace

from clawvm import AsyncClawVM, BudgetError, ClawVM, InvalidInputError, StoreUnavailableError
from tests.support.command import Command
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    opening,
    play,
    result,
    system,
    tool,
    user,
    words,
)
from tests.support.redis_server import RedisServer

PHASES = ["clawvm.ingest", "clawvm.plan", "clawvm.render", "clawvm.commit"]


def turn_spans(exporter):
    return [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]


def children(exporter, parent):
    spans = [span for span in exporter.get_finished_spans() if span.parent == parent.context]
    return sorted(spans, key=lambda span: span.start_time)


def phases(exporter, parent):
    return [span.name for span in children(exporter, parent)]


def test_each_turn_is_one_span(vm, exporter):
    prompts = play(vm.session("ticket-42", budget=3_000), agent_history(15), 3_000)

    for span, prompt in zip(turn_spans(exporter), prompts, strict=True):
        assert span.attributes["gen_ai.conversation.id"] == "ticket-42"
        assert span.attributes["clawvm.turn"] == prompt.turn
        assert span.attributes["clawvm.tokens"] == prompt.tokens
        assert span.attributes.get("clawvm.repack") == prompt.repack
        assert span.attributes["clawvm.cached_tokens"] == prompt.cached_tokens
        assert span.attributes["clawvm.budget"] == 3_000
        assert "clawvm.repeated" not in span.attributes
        parts = children(exporter, span)
        assert [part.name for part in parts] == PHASES
        assert all(a.end_time == b.start_time for a, b in pairwise(parts))
        assert span.start_time <= parts[0].start_time and parts[-1].end_time <= span.end_time


def test_the_span_is_a_child_of_the_callers(vm, exporter):
    with trace.get_tracer("harness").start_as_current_span("step") as parent:
        vm.session("s", budget=3_000).assemble(opening())

    (span,) = turn_spans(exporter)
    assert span.parent.span_id == parent.get_span_context().span_id


def test_a_refused_turn_is_an_error_span(vm, exporter):
    with pytest.raises(BudgetError):
        vm.session("s", budget=1_000).assemble([user(words(2_000))])

    (span,) = turn_spans(exporter)
    assert span.status.status_code is trace.StatusCode.ERROR
    assert span.attributes["error.type"] == "BUDGET_EXCEEDED"
    assert span.attributes["clawvm.shortfall"] > 0
    assert phases(exporter, span) == ["clawvm.ingest", "clawvm.plan", "clawvm.commit"]


def test_no_span_holds_page_text(vm, exporter):
    session = vm.session("s", budget=1_500)
    history = [system("PRIVATE"), user("PRIVATE"), assistant("PRIVATE", call("a", path="PRIVATE"))]
    history.append(result("a", "PRIVATE " * 5_000))

    session.assemble(history, tools=[tool(description="PRIVATE")])
    with pytest.raises(BudgetError):
        session.assemble([*history, user("PRIVATE " * 5_000)])
    with pytest.raises(InvalidInputError):
        session.assemble([*history, user({"text": "PRIVATE"})])

    assert len(turn_spans(exporter)) == 3
    assert not any("PRIVATE" in span.to_json() for span in exporter.get_finished_spans())


def test_an_errors_message_is_recorded_only_on_request(redis_url, namespace, exporter, monkeypatch):
    def counter(text):
        if "PRIVATE" in text:
            raise RuntimeError(f"cannot count {text}")
        return len(text)

    with ClawVM(redis_url, namespace, counter=counter) as vm:
        for setting in ("0", "1"):
            monkeypatch.setenv("CLAWVM_TRACE_TEXT", setting)
            with pytest.raises(Exception, match="PRIVATE"):
                vm.session("s", budget=9_000).assemble([user("PRIVATE")])

    assert ["PRIVATE" in span.to_json() for span in turn_spans(exporter)] == [False, True]


def test_the_request_is_recorded_on_request_and_bounded(vm, exporter, monkeypatch):
    monkeypatch.setenv("CLAWVM_TRACE_TEXT", "1")
    vm.session("s", budget=9_000).assemble([system("Be brief."), user("PRIVATE " * 1_000)])

    rules, ask = turn_spans(exporter)[0].attributes["clawvm.messages"]
    assert "Be brief." in rules
    assert "PRIVATE" in ask and len(ask) == 1_001


def test_pages_by_resolution_are_those_that_explain_lists(vm, redis_url, namespace, exporter):
    vm.shared.create("rule", "Never deploy on Fridays.", type="constraint")
    vm.shared.append("notes", "Prefers tea.")
    play(vm.session("s", budget=3_000), agent_history(30), 3_000, tools=[tool()])

    listed = Command(redis_url, namespace).json("explain", "s")["pages"]
    expected = Counter(page["resolution"] for page in listed)
    attributes = turn_spans(exporter)[-1].attributes
    counted = {k.rpartition(".")[2]: n for k, n in attributes.items() if ".pages." in k and n}
    assert counted == expected and len(expected) > 1
    assert attributes["clawvm.paged_out"].startswith("m")


def test_a_turn_that_lost_a_race_has_each_phase_once(vm, redis_url, namespace, exporter):
    session = vm.session("s", budget=9_000)
    session.assemble(agent_history(1))
    with ClawVM(redis_url, namespace) as other:
        other.session("s", budget=9_000).assemble(agent_history(2))
    session.assemble(agent_history(3))

    span = turn_spans(exporter)[-1]
    assert span.attributes["clawvm.attempts"] > 1
    assert phases(exporter, span) == PHASES


def test_a_repeated_turn_says_so(vm, exporter):
    for _ in range(2):
        vm.session("s", budget=3_000).assemble(opening())

    assert [span.attributes.get("clawvm.repeated") for span in turn_spans(exporter)] == [None, True]


def test_a_rejected_write_is_an_event(vm, exporter):
    session = vm.session("s", budget=3_000)
    session.memory.append("notes", "PRIVATE")
    with session.stage(scope="session") as tx:
        tx.replace("notes", "PRIVATE too", version=7)
    session.assemble(opening())

    (span,) = turn_spans(exporter)
    (event,) = span.events
    assert event.name == "clawvm.write_rejected"
    assert event.attributes["clawvm.code"] == "VERSION_CONFLICT"
    assert event.attributes["clawvm.page"] == "notes"
    assert "PRIVATE" not in span.to_json()


def test_a_turn_without_redis_ends_in_its_commit(exporter):
    with RedisServer() as server, ClawVM(server.url, timeout=0.5) as vm:
        session = vm.session("s", budget=3_000)
        session.assemble(opening())
        server.kill()
        with pytest.raises(StoreUnavailableError):
            session.assemble(agent_history(1))

    span = turn_spans(exporter)[-1]
    assert span.attributes["error.type"] == "STORE_UNAVAILABLE"
    assert phases(exporter, span) == PHASES


def test_concurrent_async_turns_each_nest_in_their_own_trace(redis_url, namespace, exporter):
    async def step(vm, name):
        with trace.get_tracer("harness").start_as_current_span("step") as parent:
            await vm.session(name, budget=3_000).assemble(opening())
        return name, parent.get_span_context()

    async def main():
        async with AsyncClawVM(redis_url, namespace) as vm:
            return dict(await asyncio.gather(*(step(vm, name) for name in "abcd")))

    parents = asyncio.run(main())

    spans = turn_spans(exporter)
    assert {span.attributes["gen_ai.conversation.id"]: span.parent for span in spans} == parents
    assert all(phases(exporter, span) == PHASES for span in spans)
