"""The inspector's search and savings, beside the archive and the cache that turns use."""

from contextlib import closing

import pytest

from clawvm.engine.engine import SyncEngine
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.report import replay_and_report
from clawvm.server.access import Caller
from clawvm.server.inspector import savings, text_search
from clawvm.server.inspector.memory_rejections import rejections
from clawvm.server.inspector.timeline import Timelines
from tests.support.histories import agent_history, user
from tests.support.inspected import call, record


@pytest.fixture
def caller(store):
    with closing(SyncEngine.create(store.url)) as engine:
        yield Caller(engine, "read")


def search(caller, phrase, session=None):
    wanted = text_search.Search(phrase, session, user=None, start="", only=None, offset=0)
    return caller.engine.run(text_search.search(caller, wanted))


def daily(caller):
    return caller.engine.run(savings.by_day(caller, user=None, days=2, price="", start=""))


def test_an_archived_session_gives_the_same_answers_and_stays_archived(store, caller):
    def answers():
        by_turn = caller.engine.run(savings.by_turn(caller, "s", price=""))
        return search(caller, "onerror"), search(caller, "onerror", "s"), by_turn, daily(caller)

    record(store.vm, "s", turns=8)
    live = answers()
    assert [hit["page"] for hit in live[0]["groups"][0]["items"]] == ["m3"]
    assert live[2]["sum"]["turns"] == 8
    store.archive()
    assert answers() == live
    assert store.archived() == {"s"}


@pytest.mark.parametrize("bound_to", [None, "ann"])
def test_a_models_rejected_shared_write_is_listed_from_the_archive(store, caller, bound_to):
    def listed():
        engine = caller.engine
        looking = Caller(engine, "read", user=bound_to)
        return engine.run(rejections(looking, Timelines(engine.log), engine.shared_memory()))

    session = store.vm.session("s", user="ann")
    session.assemble([user("Hello")])
    session.handle_tool_calls(call("w", "memory_write", page="p", content="Tip.", scope="shared"))
    live = listed()
    assert [(row["code"], row["session"]) for row in live["items"]] == [("SCOPE_DENIED", "s")]
    store.archive()
    assert (listed(), store.archived()) == (live, {"s"})
    store.objects()[0].unlink()
    assert listed()["unreadable"] == ["session s"]


def test_going_through_a_tenant_loads_no_session_into_the_cache(store, caller):
    record(store.vm, "s", turns=2)
    assert search(caller, "onerror")["groups"]
    assert daily(caller)["rows"]
    assert not caller.engine.log.replica(caller.engine.context.scope("session", "s")).loaded


def test_a_session_that_the_archive_lost_is_named_and_the_rest_are_searched(store, caller):
    store.vm.session("lost").append([user("A needle.")])
    store.archive()
    store.objects()[0].unlink()
    store.vm.session("safe").append([user("A needle.")])
    found = search(caller, "needle")
    assert [group["id"] for group in found["groups"]] == ["safe"]
    assert found["unreadable"] == daily(caller)["unreadable"] == ["session lost"]


def test_savings_agree_with_the_report_of_a_replay(store, caller):
    usage = replay_and_report(
        store.engine, RecordedSession(messages=agent_history(30)), "s", 4_000
    ).usage
    total = caller.engine.run(savings.by_turn(caller, "s", price=""))["sum"]
    assert usage["clawvm"].tokens < usage["everything"].tokens
    for side, strategy in ("fitted", "clawvm"), ("whole", "everything"):
        expected = usage[strategy]
        assert (total[side]["tokens"], total[side]["cost"]) == (expected.tokens, expected.cost)
