"""Sessions written to a Redis capped at 64 MB: with workers and an archive, against without.

There is one writer and two workers, and only the workers know the archive. Every twentieth session
is read back and compared.
"""

from __future__ import annotations

import itertools
import json
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from benchmarks.archive import archived_store
from benchmarks.population import sentence
from benchmarks.timing import DURABILITY
from clawvm import ClawVM, StoreUnavailableError
from clawvm.harnesses.transcripts import RecordedSession
from tests.support import redis_server, workers

CAP = ("--maxmemory", "64mb", "--maxmemory-policy", "noeviction")
TIMES = 20
TURNS = 8
WORKERS = 2
# So large that workers write no notes, which would take most of the time and little memory.
BUDGET = 400_000

_RedisServer: Any = redis_server.RedisServer
_Worker: Any = workers.Worker
_LINES = [f"step = run({sentence(str(number), 12)!r})" for number in range(600)]


def messages_of(session: int, turn: int) -> list[dict[str, Any]]:
    """A request, a call, and a result of about 50 KB that no other turn has."""
    function = {"name": "read", "arguments": json.dumps({"path": f"part_{turn}.py"})}
    call = {"id": f"call_{turn}", "type": "function", "function": function}
    result = "\n".join(f"{session}.{turn} {line}" for line in _LINES)
    return [
        {"role": "user", "content": f"Read part {turn}."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def write_session(vm: ClawVM, number: int) -> float:
    """Return the seconds of its slowest turn."""
    session, slowest = vm.session(str(number), user=f"user-{number}", budget=BUDGET), 0.0
    for turn in range(TURNS):
        messages, started = messages_of(number, turn), time.perf_counter()
        session.append(messages)
        session.assemble()
        slowest = max(slowest, time.perf_counter() - started)
    return slowest


def what_fits() -> int:
    """No worker runs here, as what it adds would make the target lower."""
    with _RedisServer(*DURABILITY, *CAP) as server, ClawVM(server.url) as vm:
        for number in itertools.count():
            try:
                write_session(vm, number)
            except StoreUnavailableError as error:
                if error.code != "STORE_FULL":
                    raise
                break
    return number


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    fits, failed, slowest = what_fits(), 0, 0.0
    with archived_store(*CAP) as (server, _), ExitStack() as stack:
        # The writer is not told where the archive is, so the workers do all the moving.
        archive = {"CLAWVM_ARCHIVE_URL": os.environ.pop("CLAWVM_ARCHIVE_URL")}
        for _ in range(WORKERS):
            stack.enter_context(_Worker(server.url, **archive))
        vm, started = stack.enter_context(ClawVM(server.url)), time.perf_counter()
        for number in range(TIMES * fits):
            try:
                slowest = max(slowest, write_session(vm, number))
            except StoreUnavailableError:
                failed += 1
        seconds = time.perf_counter() - started
        sample = range(0, TIMES * fits, TIMES)
        whole = sum(
            vm.session(str(number), user=f"user-{number}").history()
            == [message for turn in range(TURNS) for message in messages_of(number, turn)]
            for number in sample
        )
    return {
        "fits_without": fits,
        "written": TIMES * fits - failed,
        "failed_turns": failed,
        "slowest_turn_ms": round(1000 * slowest),
        "seconds": round(seconds),
        "read_back": len(sample),
        "read_back_whole": whole,
    }
