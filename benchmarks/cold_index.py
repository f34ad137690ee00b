"""What a new client pays for 100,000 pages: its first turn, then the search that indexes them."""

from __future__ import annotations

import _sqlite3
import ctypes
import gc
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.population import LARGE, SMALL, Conversation, client, user_with
from clawvm.harnesses.transcripts import RecordedSession


def seconds(step: Callable[[], object]) -> float:
    started = time.perf_counter()
    step()
    return round(time.perf_counter() - started, 2)


def megabytes(step: Callable[[], object]) -> float:
    """What it leaves allocated. Resident size would hide whatever reuses freed memory."""
    in_sqlite = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used
    in_sqlite.restype = ctypes.c_int64
    gc.collect()
    before = int(in_sqlite())
    tracemalloc.start()
    step()
    gc.collect()
    in_python, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return round((in_python + int(in_sqlite()) - before) / 1e6)


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with client(url) as vm:
        user = user_with(vm, LARGE)
        Conversation(vm, "loads-the-tokenizer", user_with(vm, SMALL), 1).turn(0)
    figures: dict[str, float] = {"pages": LARGE}
    # Separate passes, since tracing allocations is slow.
    for unit, measure in (("seconds", seconds), ("mb", megabytes)):
        with client(url) as vm:
            conversation = Conversation(vm, f"cold-{unit}", user, 1)
            figures[f"first_turn_{unit}"] = measure(partial(conversation.turn, 0))
            figures[f"index_{unit}"] = measure(partial(conversation.session.recall, "R17"))
    return figures
