"""Faults that strike while a session is on its way to the archive, or back."""

import contextlib
import os
import signal

from tests.support.s3_server import BUCKET, S3Server
from tests.support.topologies import Single

_PREFIX = "archive"
_MARKS = {"leaving": "*:log:upload", "returning": "*:log:restoring-from"}


class WithArchive(Single):
    """One server, and an S3 server as its archive."""

    def _build(self):
        super()._build()
        self.s3 = self._running.enter_context(S3Server())
        self.environment = self.s3.environment | {"CLAWVM_ARCHIVE_URL": f"s3://{BUCKET}/{_PREFIX}"}

    def objects(self):
        return self.s3.contents(f"{_PREFIX}/sessions")


@contextlib.contextmanager
def _in_mid_move(store, fleet, way):
    """Stop every process of ours at a moment when a session is half moved, for the fault."""
    client = store.primary().client()
    before = set(client.keys(_MARKS[way]))  # A killed process leaves its mark behind.

    def signal_all(number):
        for process in fleet.processes():
            os.kill(process.pid, number)

    def caught():
        for _ in range(200):
            if set(client.keys(_MARKS[way])) - before:
                signal_all(signal.SIGSTOP)
                if set(client.keys(_MARKS[way])) - before:
                    return True
                signal_all(signal.SIGCONT)
        return False

    with client:
        fleet.wait(caught, f"a session is {way}")
    try:
        yield
    finally:
        signal_all(signal.SIGCONT)


def kill_archive_in_move(store, fleet, chance):
    with _in_mid_move(store, fleet, "leaving"):
        store.s3.kill()
    store.s3.start()


def kill_workers_in_move(store, fleet, chance):
    """All that move sessions out, as any of them may be the one."""
    with _in_mid_move(store, fleet, "leaving"):
        workers = fleet.kill_movers()
    fleet.start_archiver()
    for _ in range(workers):
        fleet.start_worker()


def kill_agents_in_return(store, fleet, chance):
    with _in_mid_move(store, fleet, "returning"):
        names = list(fleet.agents)
        for name in names:
            agent = fleet.agents.pop(name)
            agent.kill()
            agent.join()
    for name in names:
        fleet.start_agent(name)


def _kill_redis(store, fleet, way):
    with _in_mid_move(store, fleet, way):
        store.primary().kill()
    store.heal()


def kill_redis_in_move(store, fleet, chance):
    _kill_redis(store, fleet, "leaving")


def kill_redis_in_return(store, fleet, chance):
    _kill_redis(store, fleet, "returning")


FAULTS = [
    kill_archive_in_move,
    kill_workers_in_move,
    kill_agents_in_return,
    kill_redis_in_move,
    kill_redis_in_return,
]
