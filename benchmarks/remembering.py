"""Searching a user's other sessions: warm, in a new process, and what the shared index takes."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from statistics import median

import redis

from benchmarks.population import Conversation, sentence
from benchmarks.timing import interleaved
from clawvm import AsyncClawVM, ClawVM
from clawvm.engine.tasks.index import IndexTask
from clawvm.harnesses.transcripts import RecordedSession

SESSIONS, FEW, MANY = 200, 5_000, 50_000
ROUNDS, WARM_UP = 200, 5
NAMESPACE = "remembering"


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with ClawVM(url, NAMESPACE, timeout=120) as vm, redis.Redis.from_url(url) as client:
        for messages in (FEW, MANY):
            _store(vm, messages)
        indexing = asyncio.run(_first_search(url))[0]
        # What a worker does. The first search above had no checkpoint to start from.
        ops = vm.engine.session(f"{MANY}-0", user=str(MANY))
        vm.engine.run(IndexTask().run(ops))
        first, stall = asyncio.run(_first_search(url))
        index_bytes = _bytes(client, f"user:{MANY}:remembered-indexes")
        session_bytes = _bytes(client, f"session:{MANY}-*")
        warm = _warm(vm)
    return {
        "messages": MANY,
        **{f"{name}_p50_ms": round(each, 3) for name, each in warm.items()},
        "search_to_turn": round(warm["many"] / warm["turn"], 2),
        "many_to_few": round(warm["many"] / warm["few"], 2),
        "indexing_seconds": round(indexing, 2),
        "first_search_seconds": round(first, 3),
        "first_to_indexing": round(first / indexing, 3),
        "longest_stall_ms": round(1000 * stall, 1),
        "index_to_sessions_bytes": round(index_bytes / session_bytes, 3),
    }


def _store(vm: ClawVM, messages: int) -> None:
    for number in range(SESSIONS):
        name = f"{messages}-{number}"
        said = [
            {"role": ("user", "assistant")[n % 2], "content": sentence(f"{name} {n}", 10 + n % 30)}
            for n in range(messages // SESSIONS)
        ]
        vm.session(name, user=str(messages), remember=True).append(said)


def _warm(vm: ClawVM) -> dict[str, float]:
    """Each query is new, with rare words and common ones. The turns do not search."""
    conversation = Conversation(vm, "turns", "nobody", WARM_UP + ROUNDS)

    def search(messages: int, number: int) -> None:
        session = vm.session(f"asks-{messages}", user=str(messages), remember=True)
        if (status := session.recall(sentence(f"query {number}", 5)).status) != "ok":
            raise RuntimeError(f"Search {number} ended in {status}.")

    sides = {
        "turn": conversation.turn,
        "few": lambda number: search(FEW, number),
        "many": lambda number: search(MANY, number),
    }
    return {name: median(each) for name, each in interleaved(sides, ROUNDS, WARM_UP).items()}


async def _first_search(url: str) -> tuple[float, float]:
    """Time a new client's first search, and the longest that its event loop was held up."""
    async with AsyncClawVM(url, NAMESPACE, timeout=120) as vm:
        session = vm.session("new", user=str(MANY), remember=True)
        started = last = time.perf_counter()
        search, stall = asyncio.create_task(session.recall(sentence("first", 5))), 0.0
        while not search.done():
            await asyncio.sleep(0.001)
            stall, last = max(stall, time.perf_counter() - last), time.perf_counter()
        if (status := search.result().status) != "ok":
            raise RuntimeError(f"The first search ended in {status}.")
        return last - started, stall


def _bytes(client: redis.Redis, pattern: str) -> int:
    keys = client.scan_iter(f"clawvm:*:{NAMESPACE}:{pattern}", count=1_000)
    return sum(client.memory_usage(key, samples=0) or 0 for key in keys)
