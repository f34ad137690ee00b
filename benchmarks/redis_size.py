"""Redis memory and disk for a session, with a worker and without, against its transcript.

Memory is `MEMORY USAGE` of the keys, against the transcript as JSON with no spaces. Sessions of
many small messages have the highest ratio.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import redis

from benchmarks.timing import DURABILITY
from clawvm import ClawVM
from clawvm.core.texts import encode_text, to_json
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import replay
from clawvm.text.tokens import get_counter
from tests.support.redis_server import RedisServer
from tests.support.workers import Worker, catch_up

BUDGET = 32_000


class Size(NamedTuple):
    memory: int
    """Of every key, RQ's too."""
    disk: int
    """The append-only file, which is never rewritten here."""


def size_now(client: redis.Redis) -> Size:
    memory = sum(client.memory_usage(key, samples=0) or 0 for key in client.keys("*"))
    return Size(memory, client.info("persistence")["aof_current_size"])


def sizes(transcripts: Sequence[RecordedSession], with_worker: bool) -> Iterator[Size]:
    with (
        RedisServer(*DURABILITY, "--auto-aof-rewrite-percentage", 0) as server,  # type: ignore[no-untyped-call]
        Worker(server.url) if with_worker else nullcontext() as worker,  # type: ignore[no-untyped-call]
        server.client() as client,
        ClawVM(server.url) as vm,
    ):
        wait = catch_up if with_worker else lambda _: None
        for number, transcript in enumerate(transcripts):
            before = size_now(client)
            session = vm.session(str(number), budget=BUDGET, format=transcript.format)
            for turn in replay(transcript, session):
                if turn.repack:
                    wait(client)
            wait(client)
            if worker and "Traceback" in worker.log:
                # It would have stored nothing, and the figure would flatter.
                raise RuntimeError(f"The worker failed:\n{worker.log}")
            after = size_now(client)
            yield Size(after.memory - before.memory, after.disk - before.disk)


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, object]:
    # JSON at its smallest: no spaces, and UTF-8 for escapes.
    requests = [each.request(len(each.messages)) for each in transcripts]
    lengths = [len(encode_text(request)) for request in requests]
    figures: dict[str, object] = {
        "budget": BUDGET,
        "json_bytes": sum(lengths),
        "tokens": sum(map(get_counter(None), map(to_json, requests))),
    }
    for side, with_worker in (("with_worker", True), ("without", False)):
        memory, disk = zip(*sizes(transcripts, with_worker), strict=True)
        figures[side] = {
            "ratio": round(sum(memory) / sum(lengths), 2),
            "ratios": [round(size / of, 2) for size, of in zip(memory, lengths, strict=True)],
            "disk_ratio": round(sum(disk) / sum(lengths), 2),
        }
    return figures
