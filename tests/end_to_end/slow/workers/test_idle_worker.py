import pytest

from clawvm import ClawVM
from clawvm.store.keys import PARTITIONS
from tests.support.waiting import wait_until
from tests.support.workers import Worker, catch_up


def calls(client, command):
    return client.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def falls_silent(client):
    """Whether it reads no outbox and writes nothing while its threads each wait twice for a job."""
    before = {name: calls(client, name) for name in ("zrange", "hset", "blmove")}
    wait_until(lambda: calls(client, "blmove") > before["blmove"] + 12, "it has waited for jobs")
    return all(calls(client, name) == before[name] for name in ("zrange", "hset"))


def take_a_turn(server, name):
    with ClawVM(server.url) as vm:
        vm.session(name, budget=4_000).assemble([{"role": "user", "content": "Hello."}])


def is_tracking(client):
    return any("t" in each["flags"] for each in client.client_list())


@pytest.mark.parametrize(
    "mishap",
    [
        ("PING",),
        ("CLIENT", "KILL", "TYPE", "pubsub"),
        ("CLIENT", "KILL", "TYPE", "normal"),
        ("FLUSHALL",),
    ],
    ids=" ".join,
)
def test_an_idle_worker_reads_no_outbox_and_still_hears_of_work(server, client, mishap):
    with Worker(server.url):
        wait_until(lambda: is_tracking(client), "it has asked for reports")
        client.execute_command(*mishap)
        for name in ("first", "second"):
            take_a_turn(server, name)
            # Long before the minute after which it would read everything anyway.
            wait_until(lambda: not client.keys("*:outbox"), "the work is done", seconds=30)
        assert any(falls_silent(client) for _ in range(5))


@pytest.mark.parametrize("rule", ["-client|tracking", "resetchannels"])
def test_a_worker_polls_a_redis_that_will_not_report_changes(server, client, rule):
    client.execute_command("ACL", "SETUSER", "default", rule)
    with Worker(server.url) as worker:
        worker.wait_for_log("polls for work")
        reads = calls(client, "zrange")
        wait_until(lambda: calls(client, "zrange") > reads + 10 * PARTITIONS, "it polls")
        take_a_turn(server, "s")
        catch_up(client)
        assert worker.log.count("polls for work") == 1
