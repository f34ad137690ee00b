"""Redis memory and disk for each token of history, with a worker and without."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import nullcontext

from benchmarks.timing import DURABILITY
from clawvm import ClawVM
from clawvm.formats.transcripts import Transcript
from clawvm.replay.runner import replay
from clawvm.resolutions.tokens import get_counter
from tests.support.redis_server import RedisServer
from tests.support.workers import Worker, catch_up

BUDGET = 32_000


def stored_bytes(transcript: Transcript, with_worker: bool) -> tuple[int, int]:
    """The memory of the session's keys, and the append-only file before any rewrite."""
    with (
        RedisServer(*DURABILITY) as server,  # type: ignore[no-untyped-call]
        Worker(server.url) if with_worker else nullcontext(),  # type: ignore[no-untyped-call]
        server.client() as client,
        ClawVM(server.url) as vm,
    ):
        for _ in replay(
            transcript, vm.session("measured", budget=BUDGET, format=transcript.format)
        ):
            if with_worker:
                catch_up(client)  # type: ignore[no-untyped-call]
        memory = sum(client.memory_usage(key, samples=0) or 0 for key in client.keys("clawvm:*"))
        return memory, client.info("persistence")["aof_current_size"]


def run(url: str, transcripts: Sequence[Transcript]) -> dict[str, object]:
    count = get_counter(None)
    rows = []
    for transcript in transcripts:
        # As JSON, so that calls and their arguments count too.
        tokens = count(json.dumps(transcript.messages, ensure_ascii=False))
        row: dict[str, float] = {"messages": len(transcript.messages), "tokens": tokens}
        for side, with_worker in (("without", False), ("with_worker", True)):
            memory, disk = stored_bytes(transcript, with_worker)
            row[f"{side}_memory_per_token"] = round(memory / tokens, 1)
            row[f"{side}_disk_per_token"] = round(disk / tokens, 1)
        rows.append(row)
    return {"budget": BUDGET, "rows": rows}
