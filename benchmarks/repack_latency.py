"""Time per repack turn, with a worker process and without.

A worker makes a repack's notes, but cannot choose among them, since the choice depends on the
newest messages. Choosing and wording are about half of the time that is left.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from benchmarks.timing import DURABILITY
from clawvm import ClawVM, Session
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import replay, request_ends
from tests.support.redis_server import RedisServer
from tests.support.workers import Worker, catch_up

BUDGET = 32_000
# Both sides idle before a repack, as they would for a model, so neither has a warmer processor.
_MODEL_SECONDS = 0.15


def milliseconds(
    session: Session,
    transcript: RecordedSession,
    repacks: Collection[int],
    wait: Callable[[], None],
) -> Iterator[float]:
    for end in request_ends(transcript):
        request = transcript.request(end)
        if end in repacks:
            time.sleep(_MODEL_SECONDS)
            wait()
        started = time.perf_counter()
        prompt = session.assemble(**request)
        if prompt.repack:
            yield 1000 * (time.perf_counter() - started)


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    alone: list[float] = []
    helped: list[float] = []
    # A worker serves all of its Redis, so its side has a server of its own.
    with (
        RedisServer(*DURABILITY) as server,  # type: ignore[no-untyped-call]
        Worker(server.url),  # type: ignore[no-untyped-call]
        server.client() as client,
        ClawVM(url, namespace="repack-latency") as without_worker,
        ClawVM(server.url, namespace="repack-latency") as with_worker,
    ):
        sides: list[tuple[list[float], ClawVM, Callable[[], None]]] = [
            (alone, without_worker, lambda: None),
            (helped, with_worker, lambda: catch_up(client)),  # type: ignore[no-untyped-call]
        ]
        for number, transcript in enumerate(transcripts):
            # An untimed pass finds the repacks: waiting before every turn would take minutes.
            trial = without_worker.session(
                f"trial {number}", budget=BUDGET, format=transcript.format
            )
            repacks = {turn.messages for turn in replay(transcript, trial) if turn.repack}
            for times, vm, wait in sides if repacks else ():
                session = vm.session(str(number), budget=BUDGET, format=transcript.format)
                times.extend(milliseconds(session, transcript, repacks, wait))
                wait()
            sides.reverse()
    if not alone:
        return {"budget": BUDGET, "repacks": 0}
    return {
        "budget": BUDGET,
        "repacks": len(alone),
        "with_worker_p50_ms": round(statistics.median(helped), 3),
        "without_p50_ms": round(statistics.median(alone), 3),
        "ratio": round(statistics.median(helped) / statistics.median(alone), 2),
    }
