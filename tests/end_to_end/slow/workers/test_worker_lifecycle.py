"""Workers that are killed, stopped, cut off or set up differently. Each test has its own Redis."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.histories import opening
from tests.support.task_sessions import (
    BUDGET,
    SECRET,
    after_repack,
    assert_verifies,
    client_of,
    keys_for,
    pages_with,
    report,
    times_logged,
)
from tests.support.waiting import wait_until
from tests.support.worker_plugin import Gate
from tests.support.workers import Worker, backlog, catch_up

LEASE = ("--lease", "1s")


@pytest.fixture
def vm(server):
    with client_of(server) as vm:
        yield vm


@pytest.fixture
def session(vm):
    session = vm.session("s", budget=BUDGET)
    session.assemble(report())
    return session


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


def assert_done_once(server, client, session):
    assert times_logged("notes_made", client, "default") == 1
    assert "m3" in pages_with("notes", client, "default")
    assert f"resolved: Report on {SECRET}" in after_repack(session, report())
    assert_verifies(server)


def test_the_job_of_a_killed_worker_is_redone(server, client, session, gate):
    gate.shut()
    with Worker(server.url, *LEASE, **gate.environment) as worker:
        gate.wait_for_worker()
        worker.kill()
    assert not pages_with("notes", client, "default")
    gate.open()
    with Worker(server.url, *LEASE, **gate.environment):
        catch_up(client)
    assert not client.keys("*failures")
    assert_done_once(server, client, session)


def test_a_job_that_two_workers_run_at_once_lands_once(server, client, session, gate, tmp_path):
    (tmp_path / "other").mkdir()
    gate.shut()
    with Worker(server.url, *LEASE, **gate.environment) as slow:
        gate.wait_for_worker()
        with Worker(server.url, *LEASE, **Gate(tmp_path / "other").environment):
            catch_up(client)
        slow.process.terminate()
        gate.open()
        assert slow.process.wait(60) == 0
    assert_done_once(server, client, session)


def test_a_job_that_was_taken_but_not_started_is_redone(server, client, session, gate):
    plugin = "tests.support.worker_plugin:frozen_before_its_first_job"
    with Worker(server.url, *LEASE, CLAWVM_PLUGINS=plugin) as frozen:
        assert os.WIFSTOPPED(os.waitpid(frozen.process.pid, os.WUNTRACED)[1])
        with Worker(server.url, *LEASE, **gate.environment):
            catch_up(client)
        assert pages_with("notes", client, "default")
        frozen.process.send_signal(signal.SIGCONT)
        frozen.wait_for_log("Ran the late job.")
    assert_done_once(server, client, session)


def test_sigterm_lets_the_job_in_hand_finish(server, client, session, gate):
    gate.shut()
    with Worker(server.url, **gate.environment) as worker:
        gate.wait_for_worker()
        worker.process.terminate()
        gate.open()
        assert worker.process.wait(60) == 0
        assert "Traceback" not in worker.log
    assert backlog(client) == 0
    assert_done_once(server, client, session)


def test_a_worker_outlasts_a_restart_of_redis_and_can_stop_without_it(server, client, vm):
    with Worker(server.url, *LEASE) as worker:
        server.stop()
        worker.wait_for_log("put off")
        server.start()
        vm.session("s", budget=BUDGET).assemble(report())
        catch_up(client)
        assert pages_with("notes", client, "default")
        server.stop()
        worker.process.terminate()
        assert worker.process.wait(60) == 0


def test_a_page_whose_resolver_the_worker_lacks_is_left_to_the_client(server, client, session):
    with Worker(server.url) as worker:
        catch_up(client)
        worker.process.terminate()
        assert worker.process.wait(60) == 0
    assert pages_with("notes", client, "default") & {"m2", "m3", "m4"} == {"m2", "m4"}
    assert f"resolved: Report on {SECRET}" in after_repack(session, report())


def test_retention_erases_what_only_workers_have_touched(server, client, vm):
    def last_use():
        keys = keys_for("default", "idle")
        return client.zscore(keys.partition.scopes("default"), keys.path), table().used_at

    def table():
        ops = vm.engine.session("idle", user="u1", budget=BUDGET)
        return vm.engine.run(ops.decide(lambda pages: pages.draft.table))

    def only_the_busy_one_is_left():
        busy.memory.append("scratch", "Still here.")
        return not idle.history()

    idle, busy = vm.session("idle", user="u1", budget=BUDGET), vm.session("busy")
    idle.assemble(report())
    with idle.stage(scope="user") as tx:
        tx.append("notes", "Moved house.")
    used = last_use()
    with Worker(server.url, *LEASE):
        catch_up(client)
    assert pages_with("notes", client, "default", "idle")
    assert last_use() == used

    with Worker(server.url, *LEASE, "--retention", "4s"):
        busy.assemble(opening())
        wait_until(only_the_busy_one_is_left, "the idle session is erased")
    assert busy.history() == opening()
    assert vm.user("u1").get("notes").content == "Moved house."


@pytest.mark.parametrize(
    ("options", "says"),
    [(["--lease", "soon"], "--lease must be"), (["--summary-model", "m"], "--summary-url")],
)
def test_bad_options_are_explained(server, options, says):
    command = [sys.executable, "-m", "clawvm_workers", "--url", server.url, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode
    assert says in done.stderr
    assert "Traceback" not in done.stderr
