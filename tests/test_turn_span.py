"""Each turn is one span, which holds none of the conversation."""

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from clawvm import BudgetError, InvalidInputError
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


@pytest.fixture
def exporter():
    # A process can set its provider only once.
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    exporter = InMemorySpanExporter()
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
    yield exporter
    exporter.shutdown()


def turn_spans(exporter):
    return [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]


def test_each_turn_is_one_span(vm, exporter):
    prompts = play(vm.session("ticket-42", budget=3_000), agent_history(15), 3_000)

    for span, prompt in zip(turn_spans(exporter), prompts, strict=True):
        assert span.attributes["gen_ai.conversation.id"] == "ticket-42"
        assert span.attributes["clawvm.turn"] == prompt.turn
        assert span.attributes["clawvm.tokens"] == prompt.tokens
        assert span.attributes.get("clawvm.repack") == prompt.repack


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
