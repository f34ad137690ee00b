"""The faults. Each is injected under traffic, and is over when its function returns."""

import contextlib
import itertools
import os
import signal
import time

import redis

from clawvm.store.keys import PARTITIONS, Keys, Scope

from . import moves
from .workload import AGENTS, NAMESPACE

CUT_OFF_SECONDS = 0.5


def kill_agent(store, fleet, chance):
    name = chance.choice(list(AGENTS))
    fleet.agents[name].kill()
    fleet.agents[name].join()
    fleet.start_agent(name)


def kill_agent_after_commit(store, fleet, chance):
    """Redis has the write, and the caller never hears of it."""
    name = chance.choice(list(AGENTS))
    os.kill(fleet.agents[name].pid, signal.SIGUSR1)
    fleet.wait(lambda: fleet.agents[name].exitcode == -signal.SIGKILL, "the agent is killed")
    fleet.start_agent(name)


def kill_worker(store, fleet, chance):
    worker = fleet.workers.pop(chance.randrange(len(fleet.workers)))
    worker.kill()
    worker.join()
    fleet.start_worker()


def kill_redis(store, fleet, chance):
    """A primary, which is back before a replica need take over."""
    store.primary(_busy_key(chance)).kill()
    time.sleep(chance.random() * 0.3)
    store.heal()


def kill_standby(store, fleet, chance):
    """A replica or a sentinel."""
    chance.choice([*store.replicas_of(store.primary(_busy_key(chance))), *store.sentinels]).kill()
    time.sleep(chance.random() * 0.3)
    store.heal()


def fail_over(store, fleet, chance):
    store.fail_over(_busy_key(chance))
    store.heal()


def fail_over_cut_off(store, fleet, chance):
    """The primary loses its replicas first, so it dies with writes that only it has."""
    key = _busy_key(chance)
    primary = store.primary(key)
    with store.cut_off(primary):
        time.sleep(CUT_OFF_SECONDS)
        primary.kill()
    store.wait_for_successor(primary, key)
    store.heal()


def move_slot(store, fleet, chance):
    with store.moving_slot(_busy_key(chance)) as move:
        move(2)
        time.sleep(0.3)


def fill_memory(store, fleet, chance):
    def refusals():
        return sum(record["code"] == "STORE_FULL" for record in fleet.records("failed"))

    key = _busy_key(chance)
    primary, before = store.primary(key), refusals()
    ballast = f"{key}:ballast"
    with primary.client() as client:
        client.config_set("maxmemory", client.info()["used_memory"] + 500_000)
        pieces = itertools.count()

        def is_full():
            # Again and again, since Redis frees its buffers under pressure.
            with contextlib.suppress(redis.OutOfMemoryError):
                while True:
                    client.hset(ballast, next(pieces), "x" * 50_000)
            return refusals() >= before + 6

        fleet.wait(is_full, "writes are refused")
        client.delete(ballast)
        client.config_set("maxmemory", 0)


def _busy_key(chance):
    scope = chance.choice([Scope(NAMESPACE, "shared"), Scope(NAMESPACE, "user", "u1")])
    return Keys(scope, PARTITIONS).log


_ANYWHERE = [kill_agent, *[kill_agent_after_commit] * 2, kill_worker, kill_redis, fill_memory]
_REPLICATED = [kill_standby, fail_over, fail_over_cut_off]

# The agents lose replies themselves, all through a run that names this fault.
DROP_REPLIES = "drop_replies"
BY_NAME = {fault.__name__: fault for fault in (*_ANYWHERE, *_REPLICATED, move_slot, *moves.FAULTS)}
USUAL = {
    topology: (DROP_REPLIES, *(fault.__name__ for fault in faults))
    for topology, faults in {
        "single": [*_ANYWHERE, kill_redis],
        "sentinel": [*_ANYWHERE, *_REPLICATED],
        "cluster": [*_ANYWHERE, *_REPLICATED, move_slot],
        "archive": [*moves.FAULTS, kill_agent_after_commit],
    }.items()
}
