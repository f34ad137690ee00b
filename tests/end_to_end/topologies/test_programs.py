"""The service, workers and the commands, on real Sentinel and Cluster set-ups."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from clawvm import ClawVM, StoreUnavailableError
from clawvm.admin.backup import restore_namespace
from clawvm.engine.inspection import Inspector
from tests.support.command import Command
from tests.support.contract import shown
from tests.support.fixtures.topologies import *  # noqa: F403
from tests.support.fixtures.topologies import PASSWORD, only
from tests.support.histories import opening
from tests.support.memory import contents_of
from tests.support.redis_server import RedisServer
from tests.support.retention import days_ago
from tests.support.service import Service, grant
from tests.support.task_sessions import BUDGET, report
from tests.support.topologies import Cluster
from tests.support.waiting import wait_until
from tests.support.workers import Worker


def test_a_restore_that_is_repeated_waits_for_replicas_too(
    store, url, namespace, vm, key, tmp_path
):
    vm.shared.create("notes", "Likes tea.")
    Command(url, namespace)("export", tmp_path / "backup.jsonl")
    store.replicas_of(store.primary(key("shared")))[0].kill()
    with (
        ClawVM(url, namespace, timeout=2) as hasty,
        pytest.raises(StoreUnavailableError, match="replicas confirmed"),
    ):
        restore_namespace(hasty.engine, tmp_path / "backup.jsonl")


def test_the_service_outlasts_a_failover(store, url, namespace, vm, key):
    with Service(url, [grant("agent", namespace, "agent")]) as service:
        http = service("agent")

        def append(text):
            path, headers = "/v1/users/u1/memory/notes/append", {"Idempotency-Key": text}
            return http.post(path, json={"content": text}, headers=headers)

        assert append("Before.").status_code == 200
        store.fail_over(key("user", "u1"))
        store.heal()
        assert [append("After.").status_code for _ in range(2)] == [200, 200]
        turn = http.post("/v1/sessions/s/turns", json={"messages": opening(), "user": "u1"})
        assert "After." in shown(turn.json()["messages"])
        assert http.get("/readyz").status_code == 200
        assert "clawvm_redis_up 1.0" in http.get("/metrics").text
        assert PASSWORD not in service.log
    assert contents_of(vm.user("u1")) == {"notes": "Before.\nAfter."}


def test_a_worker_outlasts_a_primary_that_dies_and_one_that_falls_silent(store, url, vm, key):
    def take_turns_and_wait(names):
        for name in names:
            vm.session(name, budget=BUDGET).assemble(report(tool="read_file"))
        for name in names:
            wait_until(lambda name=name: notes_made(name), f"a worker has seen {name}")
        assert {notes_made(name) for name in names} == {1}

    def notes_made(name):
        return sum("notes_made" in event.values() for event in Inspector(vm.engine).log(name))

    with ExitStack() as stack:
        options = ["--lease", "1s"]
        if isinstance(store, Cluster):
            options += ["--queue-url", stack.enter_context(RedisServer()).url]
        worker = stack.enter_context(Worker(store.url, *options))
        take_turns_and_wait("abcdef")
        store.fail_over(key("session", "g"))
        store.heal()
        take_turns_and_wait("ghijkl")
        silent = store.primary(key("session", "m"))
        silent.process.send_signal(signal.SIGSTOP)
        stack.callback(silent.kill)
        # The shard is now a replica short, so this client must not wait for them all.
        with ClawVM(store.url, vm.engine.namespace, timeout=10) as vm:
            wait_until(lambda: vm.session("m").recall("anything").status != "error", "it is back")
            take_turns_and_wait("m")
        worker.process.terminate()
        assert worker.process.wait(60) == 0
        assert PASSWORD not in worker.log


def test_doctor_checks_the_replicas(store, url):
    def checks(url, code=0):
        return {each["check"]: each for each in Command(url).json("doctor", code=code)["checks"]}

    assert {each["status"] for each in checks(url).values()} <= {"ok", "warn"}
    assert checks(url)["replicas"]["status"] == "ok"
    assert checks(store.url)["replicas"]["status"] == "warn"
    primary = store.primaries()[-1]
    store.replicas_of(primary)[0].kill()
    wait_until(lambda: primary.info()["connected_slaves"] < store.replicas, "it is missed")
    assert checks(url, code=1)["replicas"]["status"] == "fail"
    wrong = checks(url.replace(PASSWORD, "not-the-password"), code=1)
    assert wrong["connection"]["status"] == "fail"
    assert "not-the-password" not in repr(wrong)


def test_export_restore_and_verify_reach_every_shard(store, url, namespace, vm, key, tmp_path):
    names = [f"s{number}" for number in range(30)]
    for name in names:
        vm.session(name, user="u1").assemble(opening())
    vm.user("u1").create("notes", "Likes tea.")
    assert {store.primary(key("session", name)) for name in names} == set(store.primaries())
    source, copy = Command(url, namespace), Command(url, f"{namespace}-copy")
    source("export", tmp_path / "backup.jsonl")
    copy("import", tmp_path / "backup.jsonl")
    assert source.json("verify")["scopes"] == copy.json("verify")["scopes"] == 31
    with ClawVM(url, f"{namespace}-copy") as restored:
        assert all(restored.session(name, user="u1").history() == opening() for name in names)

    for name in names:
        text = key("session", name).removesuffix("log") + "text"
        store.primary(text).command("DEL", text)
    assert {each["id"] for each in source.json("verify", code=1)["problems"]} == set(names)


@only("cluster")
def test_a_worker_on_a_cluster_asks_for_a_queue(store):
    command = [sys.executable, "-m", "clawvm_workers", "--url", store.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode
    assert "--queue-url" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_tenants_retention_is_set_and_applied(vm, url, namespace):
    clawvm = Command(url, namespace)
    with days_ago(31):
        vm.session("s", user="ann", remember=True).append(opening())
        vm.user("ann").create("notes", "Tea.")
    clawvm("tenant", "set", "--message-retention", "30d", "--page-retention", "30d")
    counts = clawvm.json("tenant", "retention")["counts"]
    assert counts == {"sessions": 0, "messages": 1, "pages": 1, "failed": 0}
    assert contents_of(vm.user("ann")) == {}
