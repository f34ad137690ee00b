"""What the mean turn costs each part of a deployment, repacks included: the inputs for sizing."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import redis

from benchmarks.cold_index import megabytes
from benchmarks.population import BUDGET
from benchmarks.processes import cpu_seconds, redis_cpu_seconds
from benchmarks.timing import DURABILITY
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import request_ends
from tests.support.redis_server import RedisServer
from tests.support.service import Service, grant
from tests.support.workers import Worker, catch_up

MOST_TRANSCRIPTS = 3

Take = Callable[[str, RecordedSession, int], object]
"""Takes the turn of a session that ends at this message."""


@contextmanager
def library(url: str, side: str) -> Iterator[tuple[Take, Callable[[], float]]]:
    with ClawVM(url, namespace=side) as vm:

        def take(name: str, transcript: RecordedSession, end: int) -> object:
            if side == "uncached":
                vm.engine.log.forget()
            session = vm.session(name, user=name, budget=BUDGET, format=transcript.format)
            return session.assemble(**transcript.request(end))

        yield take, time.process_time


@contextmanager
def service(url: str, side: str) -> Iterator[tuple[Take, Callable[[], float]]]:
    with Service(url, [grant("agent", side, "agent")]) as running:  # type: ignore[no-untyped-call]

        def take(name: str, transcript: RecordedSession, end: int) -> object:
            settings = {"user": name, "budget": BUDGET, "format": transcript.format}
            body = transcript.request(end) | settings
            return running("agent").post(f"/v1/sessions/{name}/turns", json=body).raise_for_status()

        yield take, lambda: cpu_seconds(running.process.pid)


def cost(
    take: Take, meters: dict[str, Callable[[], float]], transcripts: Sequence[RecordedSession]
) -> dict[str, float]:
    take("loads-the-tokenizer", transcripts[0], request_ends(transcripts[0])[0])
    turns = [
        (str(n), each, end) for n, each in enumerate(transcripts) for end in request_ends(each)
    ]
    before = {name: meter() for name, meter in meters.items()}
    for turn in turns:
        take(*turn)
    return {
        name: round(1000 * (meter() - before[name]) / len(turns), 2)
        for name, meter in meters.items()
    }


def with_worker(url: str, client: redis.Redis, transcripts: Sequence[RecordedSession]) -> object:
    """The worker makes a pass after every turn, as it does when a model takes seconds to reply."""
    with Worker(url) as worker, library(url, "with_worker") as (take, _):  # type: ignore[no-untyped-call]

        def take_and_wait(name: str, transcript: RecordedSession, end: int) -> None:
            take(name, transcript, end)
            catch_up(client)  # type: ignore[no-untyped-call]

        meters = {"worker_cpu_ms": lambda: cpu_seconds(worker.process.pid)}
        return cost(take_and_wait, meters, transcripts)


def cached_mb(url: str, transcripts: Sequence[RecordedSession]) -> float:
    with library(url, "memory") as (take, _):
        return megabytes(lambda: cost(take, {}, transcripts)) / len(transcripts)


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, object]:
    transcripts = transcripts[:: -(-len(transcripts) // MOST_TRANSCRIPTS)]
    figures: dict[str, object] = {"turns": sum(len(request_ends(each)) for each in transcripts)}
    with RedisServer(*DURABILITY) as server, server.client() as client:  # type: ignore[no-untyped-call]
        figures["with_worker"] = with_worker(server.url, client, transcripts)
        for side, opened in (("cached", library), ("uncached", library), ("service", service)):
            with opened(server.url, side) as (take, cpu):
                meters = {
                    "cpu_ms": cpu,
                    "redis_cpu_ms": lambda: redis_cpu_seconds(client),
                    "redis_in_kb": lambda: client.info("stats")["total_net_input_bytes"] / 1e6,
                    "redis_out_kb": lambda: client.info("stats")["total_net_output_bytes"] / 1e6,
                }
                figures[side] = cost(take, meters, transcripts)
        figures["cached_session_mb"] = round(cached_mb(server.url, transcripts), 1)
    return figures
