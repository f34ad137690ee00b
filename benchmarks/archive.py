"""An archived session's memory in Redis, and the time to bring one back from a folder.

The memory is measured over 1,000 sessions, each with a user of its own. The folder is on a local
disk, and the time is the median of nine.
"""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.long_session import Agent, client
from benchmarks.timing import DURABILITY
from clawvm.admin.store_backup import back_up
from clawvm.engine.archiving import archive_idle
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import replay
from clawvm.store.archive.objects import Folder
from tests.support import redis_server

TURNS = 200
STUBS = 1_000
BUDGET = 32_000

_OPENINGS = 9
_RedisServer: Any = redis_server.RedisServer


@contextmanager
def archived_store(*config: str) -> Iterator[tuple[Any, Path]]:
    """Start a Redis, with an archive in a folder for each client that is made meanwhile."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, CLAWVM_ARCHIVE_URL=Path(folder).as_uri()),
        _RedisServer(*DURABILITY, *config) as server,
    ):
        yield server, Path(folder)


def archive_all(url: str) -> None:
    with client(url) as vm:
        vm.engine.run(archive_idle(vm.engine.log, 0, None))


def stub_bytes() -> int:
    """The rise in `used_memory`, so that listings and Redis's own tables count too."""
    with archived_store() as (server, _), client(server.url) as vm, server.client() as redis:
        used = []
        for first in (0, STUBS):
            for number in range(first, first + STUBS):
                session = vm.session(f"{number:036}", user=f"user-{number:031}", budget=BUDGET)
                session.assemble([{"role": "user", "content": f"Hello, I am number {number}."}])
            archive_all(server.url)
            memory = redis.info("memory")
            used.append(memory["used_memory"] - memory["mem_not_counted_for_evict"])
    return int((used[1] - used[0]) / STUBS)


def openings() -> dict[str, float]:
    """A new client's first turn. The tokenizer is loaded already, as it would hide the rest."""
    with archived_store() as (server, _), client(server.url) as vm:
        Agent(vm, "s", 0, TURNS).run_to(TURNS)
        times: dict[str, list[float]] = {"redis": [], "archive": []}
        for number in range(2 * _OPENINGS):
            side = "archive" if number % 2 else "redis"
            if side == "archive":
                archive_all(server.url)
            with client(server.url) as new:
                agent = Agent(new, "s", TURNS + number, TURNS + number + 1)
                started = time.perf_counter()
                agent.turn()
                times[side].append(1000 * (time.perf_counter() - started))
    from_redis, from_archive = map(statistics.median, times.values())
    return {
        "from_redis_ms": round(from_redis, 1),
        "from_archive_ms": round(from_archive, 1),
        "return_ratio": round(from_archive / from_redis, 2),
    }


def sizes(transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    """What the transcripts take in Redis and in the archive, and the time to move each."""
    with archived_store() as (server, folder), client(server.url) as vm, server.client() as redis:
        for number, transcript in enumerate(transcripts):
            session = vm.session(str(number), budget=BUDGET, format=transcript.format)
            for _ in replay(transcript, session):
                pass
        in_redis = sum(redis.memory_usage(key, samples=0) for key in redis.keys("*:session:*"))
        started = time.perf_counter()
        archive_all(server.url)
        seconds = time.perf_counter() - started
        in_archive = sum(path.stat().st_size for path in folder.glob("sessions/*/*"))
        started = time.perf_counter()
        back_up(vm.engine, Folder(folder / "backups"))
        backup_seconds = time.perf_counter() - started
    return {
        "session_in_redis_kb": round(in_redis / len(transcripts) / 1_000),
        "session_in_archive_kb": round(in_archive / len(transcripts) / 1_000),
        "archiving_ms": round(1000 * seconds / len(transcripts)),
        "backup_ms": round(1000 * backup_seconds / len(transcripts)),
    }


def run(_: str, transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    return {"stub_bytes": stub_bytes(), **openings(), **sizes(transcripts)}
