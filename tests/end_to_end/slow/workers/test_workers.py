"""What a running worker does. The tests share one process, each in its own namespace."""

import pytest

from clawvm import ClawVM
from clawvm.store import outbox
from clawvm.turn import extracts
from tests.support.calls import calls_to
from tests.support.command import Command
from tests.support.contract import assert_same_request
from tests.support.histories import agent_history, exchange, opening, play, turns_of
from tests.support.memory import everything_in, keys_holding
from tests.support.redis_server import RedisServer
from tests.support.task_sessions import (
    BUDGET,
    SECRET,
    after_repack,
    assert_verifies,
    client_of,
    keys_for,
    overflowing,
    pages_with,
    report,
    times_logged,
)
from tests.support.waiting import wait_until
from tests.support.worker_plugin import POLICIES, Gate
from tests.support.workers import Worker, backlog, catch_up


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("gate"))


@pytest.fixture(scope="module")
def server(gate):
    with RedisServer() as server, Worker(server.url, "--lease", "1s", **gate.environment):
        yield server


@pytest.fixture
def client(server, gate):
    with server.client() as client:
        yield client
        gate.open()
        catch_up(client)


@pytest.fixture
def served(server, namespace):
    with client_of(server, namespace) as vm:
        yield vm


@pytest.fixture
def session(served):
    return served.session("s", user="u1", budget=BUDGET)


@pytest.fixture
def held(session, client, gate, namespace):
    """A word of a page from which the worker has made notes that it has not yet committed."""
    word = f"zebra_{namespace[-12:]}"
    gate.shut()
    session.assemble(report(word))
    gate.wait_for_worker()
    return word


def test_prompts_are_the_same_as_without_workers(session, client, vm, namespace):
    alone = vm.session("s", user="u1", budget=BUDGET)
    repacks = 0
    for history in turns_of(agent_history(24)):
        prompt = session.assemble(history)
        assert_same_request(prompt, alone.assemble(history))
        repacks += bool(prompt.repack)
        catch_up(client)
    assert repacks > 1
    noted = pages_with("notes", client, namespace)
    # Those of small pages go once a repack has read them.
    assert "m49" in noted and "m2" not in noted


def test_a_repack_uses_the_stored_notes(session, client, redis_url, namespace):
    history = report() + exchange(1, tokens=20)
    for sent in (report(), history):
        session.assemble(sent)
        catch_up(client)
    noted = pages_with("notes", client, namespace)
    with calls_to(extracts.make_extract) as calls:
        text = after_repack(session, history)
    made = {f"m{call['row'].page}" for call in calls}
    assert f"resolved: Report on {SECRET}" in text
    assert "m3" in noted
    assert made
    assert not made & noted
    with ClawVM(redis_url, namespace, tool_policies=POLICIES) as vm:
        alone = vm.session("s", user="u1", budget=BUDGET)
        alone.assemble(report())
        alone.assemble(history)
        assert after_repack(alone, history) == text


def test_a_job_that_ends_after_an_edit_shows_nothing_abandoned(held, session, client, gate):
    session.assemble(report("okapi_9"))
    gate.open()
    catch_up(client)
    text = after_repack(session, report("okapi_9"))
    assert "okapi_9" in text
    assert held not in text


def test_a_job_that_ends_after_a_reset_shows_nothing_hidden(held, session, client, gate):
    session.reset()
    gate.open()
    catch_up(client)
    assert held not in after_repack(session, report(held) + exchange(1))


def test_a_job_that_ends_after_a_page_is_erased_stores_none_of_it(
    held, session, server, client, gate, namespace
):
    assert session.memory.erase("m3")
    gate.open()
    catch_up(client)
    assert "m5" in pages_with("notes", client, namespace)
    assert keys_holding(server.url, held) == []
    session.append(overflowing([]))
    assert held not in repr(session.assemble().messages)


def test_erasing_a_page_erases_its_notes(held, session, server, client, gate, namespace):
    gate.open()
    catch_up(client)
    assert "m3" in pages_with("notes", client, namespace)
    session.memory.erase("m3")
    assert keys_holding(server.url, held) == []


def test_a_job_that_ends_after_its_session_is_erased_leaves_no_key(
    held, served, server, client, gate, namespace
):
    assert served.erase_session("s")
    gate.open()
    # The erasure emptied the backlog. A task takes its jobs in turn, so this one comes after.
    served.session("later", budget=BUDGET).assemble(report("okapi_9"))
    catch_up(client)
    assert keys_holding(server.url, held) == []
    assert client.keys(f"*{keys_for(namespace).path}:*") == []
    assert keys_holding(server.url, keys_for(namespace).path) == []


@pytest.mark.parametrize("user", ["u1", "u2"])
def test_a_job_never_lands_in_a_new_session_of_the_same_id(
    held, served, server, client, gate, namespace, user
):
    served.erase_session("s")
    session = served.session("s", user=user, budget=BUDGET)
    session.assemble(report("okapi_9"))
    gate.open()
    catch_up(client)
    assert "m3" in pages_with("notes", client, namespace)
    assert "resolved: Report on okapi_9" in after_repack(session, report("okapi_9"))
    assert keys_holding(server.url, held) == []


def test_a_job_that_keeps_failing_is_parked_and_shown(served, session, server, client, gate):
    def jobs():
        return next(line for line in doctor("doctor").stdout.splitlines() if "jobs" in line)

    doctor, keys = Command(server.url), keys_for(served.engine.namespace)
    gate.shut()
    served.session("first", budget=BUDGET).assemble(report())
    gate.wait_for_worker()
    session.assemble(report())
    client.hset(keys.text, "m5", "{damaged")
    gate.open()
    catch_up(client)
    assert f"1 parked after {outbox.MOST_TRIES} failures" in jobs()
    assert f"session 's' in {served.engine.namespace!r}" in " ".join(
        doctor("doctor").stdout.split()
    )
    assert pages_with("notes", client, served.engine.namespace, "first")
    served.erase_session("s")
    assert "none is parked" in jobs()


def test_what_a_version_1_worker_parked_or_left_pending_gets_done():
    with RedisServer() as server, client_of(server) as vm, server.client() as client:
        for name in ("parked", "pending"):
            vm.session(name, budget=BUDGET).assemble(report())
        keys = keys_for("default", "parked")
        client.zrem(keys.partition.outbox, keys.path)
        client.hset(f"{keys.partition.prefix}:failures", keys.path, '[5,4e9,"Error"]')
        assert "1 parked" in Command(server.url)("doctor").stdout

        with Worker(server.url):
            wait_until(lambda: not client.keys("*}:failures"), "the parked session is adopted")
            catch_up(client)

        assert all(pages_with("notes", client, "default", name) for name in ("parked", "pending"))


def test_a_session_that_a_newer_version_wrote_is_left_for_a_newer_worker():
    with RedisServer() as server, client_of(server) as vm, server.client() as client:
        vm.session("s", budget=BUDGET).assemble(report())
        client.xadd(keys_for("default").log, {"id": "newer", "commit": '{"v":999}'}, id="0-*")

        with Worker(server.url, "--lease", "1s") as worker:
            wait_until(lambda: worker.log.count("a newer ClawVM") > 1, "it has tried again")
            worker.process.terminate()
            assert worker.process.wait(60) == 0

        assert backlog(client) == 1
        assert client.keys("*failures") == []


def test_an_abandoned_stage_is_committed_once(served, session, client, namespace):
    with session.stage(scope="user") as tx:
        tx.append("notes", "Moved house.")
    wait_until(lambda: served.user("u1").get("notes"), "the stage is committed")
    catch_up(client)
    session.assemble(opening())
    assert [page.content for page in served.user("u1").history("notes")] == ["Moved house."]
    assert times_logged("stage_settled", client, namespace) == 1


def test_a_snapshot_is_written_before_a_turn_has_to(session, server, client, namespace):
    history = agent_history(60, tokens=60)
    prompts = play(session, history, BUDGET)
    catch_up(client)
    assert times_logged("snapshot_taken", client, namespace)
    assert client.exists(keys_for(namespace).snapshot)
    with client_of(server, namespace) as cold:
        assert_same_request(cold.session("s", user="u1").assemble(history), prompts[-1])
    assert_verifies(server, namespace)


def test_what_workers_wrote_survives_export_and_import(
    session, server, client, namespace, tmp_path
):
    session.assemble(report())
    catch_up(client)
    Command(server.url, namespace)("export", tmp_path / "backup.jsonl")
    with RedisServer() as other, client_of(other) as copy, other.client() as copied:
        Command(other.url)("import", tmp_path / "backup.jsonl")
        assert_verifies(other)
        assert "m3" in pages_with("notes", copied, "default")
        restored = copy.session("s", user="u1", budget=BUDGET)
        assert after_repack(restored, report()) == after_repack(session, report())


def test_finished_jobs_leave_nothing_in_rq(session, server, client):
    for history in turns_of(agent_history(5)):
        session.assemble(history)
        catch_up(client)

    def per_job():
        lasting = (b"rq:worker", b"rq:queues", b"rq:clean_groups")
        return [key for key in client.keys("rq:*") if not key.startswith(lasting)]

    wait_until(lambda: not per_job(), "RQ has dropped its records of the jobs", seconds=20)
    assert client.scard("rq:workers") == len(["outbox", "notes", "snapshot", "stages", "index"])


def test_with_no_worker_nothing_queues_up():
    def outside_the_session():
        stored = everything_in(server.url).items()
        counters = (b":usage", b":counts", b":sizes")
        return {k: v for k, v in stored if not (b":session:s:" in k or k.endswith(counters))}

    with RedisServer() as server, client_of(server) as vm, server.client() as client:
        session = vm.session("s", budget=BUDGET)
        session.assemble(opening())
        before = outside_the_session()
        play(session, agent_history(40), BUDGET)
        assert outside_the_session() == before
        assert backlog(client) == 1
