"""Two example agents and a worker, as Jaeger and an OTLP receiver see them."""

from tests.support.collectors import attributes, otlp_receiver, run_agent
from tests.support.deployment.jaeger import Jaeger
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until
from tests.support.workers import Worker

AGENTS = ("alice", "bob")
PHASES = {"clawvm.ingest", "clawvm.plan", "clawvm.render", "clawvm.commit"}


def run_agents_then_a_worker(environment, worker_spans):
    """The worker starts last, so that each session's turns make one batch."""
    with RedisServer() as server:
        reports = {name: run_agent(server.url, name, **environment) for name in AGENTS}
        with Worker(server.url, **environment):
            for report in reports.values():
                wait_until(lambda: worker_spans(report), "the worker's span arrives")  # noqa: B023
    assert reports["bob"]["memory"]["replicas"].keys() == set(AGENTS)
    return reports


def test_jaeger_holds_both_agents_turns_with_their_fault_and_a_workers_span():
    def named(trace_id, *names):
        return [span for span in jaeger.spans(trace_id) if span["operationName"] in names]

    def parent(span):
        (reference,) = span["references"]
        return reference["spanID"]

    def check_turn(trace_id):
        wait_until(
            lambda: len(named(trace_id, "agent.step", "clawvm.turn", *PHASES)) == 6,
            "Jaeger has the whole turn",
        )
        (step,), (turn,) = named(trace_id, "agent.step"), named(trace_id, "clawvm.turn")
        assert parent(turn) == step["spanID"]
        children = {span["operationName"]: parent(span) for span in named(trace_id, *PHASES)}
        assert children == dict.fromkeys(PHASES, turn["spanID"])
        return turn

    with Jaeger() as jaeger:
        reports = run_agents_then_a_worker(
            jaeger.environment, lambda report: named(report["trace_ids"][-1], "clawvm.worker")
        )
        for name, report in reports.items():
            turns = list(map(check_turn, report["trace_ids"]))
            assert [int(turn["tags"]["clawvm.turn"]) for turn in turns] == list(range(1, 13))
            assert {turn["service"] for turn in turns} == {name}
            assert {t["tags"]["gen_ai.conversation.id"] for t in turns} == {report["session"]}
            assert "overflow" in [turn["tags"].get("clawvm.repack") for turn in turns]
            faulty = [n for n, turn in enumerate(turns, 1) if "duplicate_tool" in str(turn["logs"])]
            assert faulty == [10]
            worker = named(report["trace_ids"][-1], "clawvm.worker")[0]
            assert (worker["service"], parent(worker)) == ("clawvm-worker", turns[-1]["spanID"])


def test_the_otlp_export_has_events_and_links_and_no_page_text():
    def worker_spans(report):
        spans = receiver.spans("clawvm.worker", "clawvm-worker")
        return [s for s in spans if attributes(s)["gen_ai.conversation.id"] == report["session"]]

    with otlp_receiver() as receiver:
        reports = run_agents_then_a_worker(receiver.environment, worker_spans)

    for name, report in reports.items():
        turns = sorted(receiver.spans("clawvm.turn", name), key=lambda s: s.start_time_unix_nano)
        assert [turn.trace_id.hex() for turn in turns] == report["trace_ids"]
        (fault,) = [event for turn in turns for event in turn.events]
        assert (fault.name, attributes(fault)["clawvm.fault"]) == ("clawvm.fault", "duplicate_tool")
        worker = worker_spans(report)[0]
        joined = [(link.trace_id, link.span_id) for link in worker.links]
        joined.append((worker.trace_id, worker.parent_span_id))
        assert joined == [(turn.trace_id, turn.span_id) for turn in turns]
    exported = b"".join(export.SerializeToString() for export in receiver.exports)
    assert not [text for text in (b"Parcel", b"refund", b"took a ticket") if text in exported]
