"""A turn over HTTP, as a collector sees it."""

from tests.support.collectors import attributes, otlp_receiver
from tests.support.histories import user
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def serving(url, namespace, receiver, **variables):
    variables |= receiver.environment | {"OTEL_TRACES_EXPORTER": "otlp"}
    return Service(url, [grant("agent", namespace, "agent")], **variables)


def take_turn(service):
    body = {"messages": [user("PRIVATE")], "budget": 3_000}
    headers = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
    service("agent").post("/v1/sessions/s/turns", json=body, headers=headers).raise_for_status()


def test_a_turn_over_http_nests_in_the_callers_trace(redis_url, namespace):
    def requests():
        return receiver.spans("POST /v1/sessions/{id}/turns")

    with otlp_receiver() as receiver, serving(redis_url, namespace, receiver) as service:
        take_turn(service)
        wait_until(requests, "the request's span arrives")

    (request,), (turn,) = requests(), receiver.spans("clawvm.turn", "clawvm")
    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, CALLER)
    assert (turn.trace_id.hex(), turn.parent_span_id) == (TRACE, request.span_id)
    assert attributes(turn)["clawvm.namespace"] == namespace
    exported = repr(receiver.exports)
    assert "PRIVATE" not in exported and token("agent") not in exported


def test_the_service_answers_and_stops_while_an_export_hangs(redis_url, namespace):
    with (
        otlp_receiver(silent=True) as receiver,
        serving(redis_url, namespace, receiver, OTEL_EXPORTER_OTLP_TIMEOUT="3600") as service,
    ):
        take_turn(service)
        assert receiver.called.wait(60)
        take_turn(service)
        service.process.terminate()
        assert service.process.wait(60) == 0
