"""Time and peak memory for a tool result of 20 MB, against one of 2 MB.

The result is stored, shrunk, and then paged out by a repack. Memory is the rise in resident size.
`tracemalloc` would overstate it, as it counts address space that orjson reserves and never touches.
"""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.population import BUDGET, sentence
from benchmarks.processes import in_new_process, peak_growth_mb
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession

SMALL, LARGE = 2_000_000, 20_000_000
ROUNDS = 3

_PHRASES = [sentence(str(number), 6) for number in range(997)]
_LINES: dict[str, Callable[[int, str], str]] = {
    "log": lambda n, text: f"{'INFO' if n % 5_000 else 'ERROR'} job_{n} took {n % 900} ms: {text}",
    "source": lambda n, text: f"{n:>6}\t    value_{n} = lookup({text!r})",
    "json": lambda n, text: json.dumps({"order_id": f"R{n}", "total": n % 900, "note": text}),
}

Messages = list[dict[str, Any]]


def history_with(kind: str, size: int) -> Messages:
    lines: list[str] = []
    while size > 0:
        lines.append(_LINES[kind](len(lines) + 1, _PHRASES[len(lines) % len(_PHRASES)]))
        size -= len(lines[-1]) + 1
    text = f"[{','.join(lines)}]" if kind == "json" else "\n".join(lines)
    call = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    return [
        {"role": "user", "content": "What went wrong?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
        {"role": "assistant", "content": "Job 5000 failed."},
        {"role": "user", "content": "Run it again."},
    ]


def take_in(vm: ClawVM, history: Messages) -> float:
    """Seconds for the turn that stores and shrinks the result, and a repack that pages it out."""
    session, started = vm.session("large", budget=BUDGET), time.perf_counter()
    session.assemble(history[:3])
    session.compact()
    session.assemble(history)
    seconds = time.perf_counter() - started
    vm.erase_session("large")
    return seconds


def seconds_and_mb(url: str, history: Messages) -> tuple[float, float]:
    """For a new process, where memory that an earlier result freed cannot hide the peak."""
    with ClawVM(url, namespace="large-result", timeout=120) as vm:
        take_in(vm, history_with("log", 1_000))  # Loads the tokenizer.
        seconds: list[float] = []
        megabytes = peak_growth_mb(lambda: seconds.append(take_in(vm, history)))
    return seconds[0], megabytes


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, object]:
    rows = []
    for kind in _LINES:
        sides = [history_with(kind, size) for size in (SMALL, LARGE)]
        runs = [in_new_process(seconds_and_mb, url, side) for side in sides * ROUNDS]
        small, large = (map(statistics.median, zip(*runs[n::2], strict=True)) for n in (0, 1))
        row: dict[str, object] = {"kind": kind}
        for name, less, more in zip(("seconds", "peak_mb"), small, large, strict=True):
            row |= {name: (round(less, 2), round(more, 2)), f"{name}_ratio": round(more / less, 1)}
        rows.append(row)
    return {"bytes": (SMALL, LARGE), "rows": rows}
