"""Commits and turns a second from 1, 2 and 8 processes on one Redis, and the CPU time of each.

The processes start together. Each appends to memory 2,000 times, and then takes the first 200 turns
of the sessions, repacks included.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from threading import Barrier

import redis

from benchmarks.commit_throughput import PAGES, TEXT
from benchmarks.population import BUDGET
from benchmarks.processes import SPAWN, redis_cpu_seconds
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import replay

REPLICAS = (1, 2, 8)
COMMITS, TURNS = 2_000, 200
"""For each replica. All do the same work, in scopes of their own."""

_PATIENCE_SECONDS = 300

Work = Callable[[ClawVM, Sequence[RecordedSession]], int]


def commits(vm: ClawVM, _: Sequence[RecordedSession]) -> int:
    memory = vm.user("writer")
    for number in range(COMMITS):
        memory.append(f"p{number % PAGES}", TEXT)
    return COMMITS


def turns(vm: ClawVM, transcripts: Sequence[RecordedSession]) -> int:
    sessions = (
        replay(each, vm.session(str(number), budget=BUDGET, format=each.format))
        for number, each in enumerate(islice(cycle(transcripts), TURNS))
    )
    return sum(1 for _ in islice((turn for session in sessions for turn in session), TURNS))


def replica(
    url: str, name: str, work: Work, transcripts: Sequence[RecordedSession], start: Barrier
) -> tuple[int, float, float]:
    """How much it did, its CPU seconds, and when it ended."""
    with ClawVM(url, namespace=name, timeout=_PATIENCE_SECONDS) as vm:
        vm.session("loads-the-tokenizer").assemble([{"role": "user", "content": TEXT}])
        start.wait()
        before = time.process_time()
        return work(vm, transcripts), time.process_time() - before, time.time()


def together(
    url: str, count: int, work: Work, transcripts: Sequence[RecordedSession]
) -> dict[str, float]:
    with (
        SPAWN.Manager() as manager,
        ProcessPoolExecutor(count, SPAWN) as pool,
        redis.Redis.from_url(url) as client,
    ):
        start = manager.Barrier(count + 1, timeout=_PATIENCE_SECONDS)
        names = (f"{work.__name__}-{number}-of-{count}" for number in range(count))
        running = [pool.submit(replica, url, name, work, transcripts, start) for name in names]
        start.wait()
        started, redis_before = time.time(), redis_cpu_seconds(client)
        done, cpu, ended = zip(*(each.result() for each in running), strict=True)
        redis_cpu = redis_cpu_seconds(client) - redis_before
    return {
        "per_second": round(sum(done) / (max(ended) - started)),
        "client_cpu_ms": round(1000 * sum(cpu) / sum(done), 3),
        "redis_cpu_ms": round(1000 * redis_cpu / sum(done), 3),
    }


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, object]:
    rows = [
        {"replicas": count}
        | {work.__name__: together(url, count, work, transcripts) for work in (commits, turns)}
        for count in REPLICAS
    ]
    return {"rows": rows}
