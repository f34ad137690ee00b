"""Time and peak memory for a tool result of 20 MB, against one of 2 MB."""

from __future__ import annotations

import gc
import json
import statistics
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.population import BUDGET, sentence
from clawvm import ClawVM
from clawvm.formats.transcripts import Transcript

SMALL, LARGE = 2_000_000, 20_000_000
ROUNDS = 2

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


def take_in(vm: ClawVM, history: Messages) -> None:
    """The turn that stores and shrinks the result, then a repack that pages it out."""
    session = vm.session("large", budget=BUDGET)
    session.assemble(history[:3])
    session.compact()
    session.assemble(history)


def seconds(vm: ClawVM, history: Messages) -> float:
    started = time.perf_counter()
    take_in(vm, history)
    return time.perf_counter() - started


def peak_mb(vm: ClawVM, history: Messages) -> float:
    """Resident size would hide whatever reuses freed memory, which flatters the small side."""
    tracemalloc.start()
    take_in(vm, history)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def measured(url: str, measure: Callable[[ClawVM, Messages], float], history: Messages) -> float:
    with ClawVM(url, namespace="large-result", timeout=120) as vm:
        gc.collect()
        figure = measure(vm, history)
        vm.erase_session("large")
    return figure


def run(url: str, _: Sequence[Transcript]) -> dict[str, object]:
    measured(url, seconds, history_with("log", SMALL // 10))  # Loads the tokenizer.
    rows = []
    for kind in _LINES:
        sides = [history_with(kind, size) for size in (SMALL, LARGE)]
        row: dict[str, object] = {"kind": kind}
        for measure, rounds in ((seconds, ROUNDS), (peak_mb, 1)):
            pairs = [[measured(url, measure, side) for side in sides] for _ in range(rounds)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            row[measure.__name__] = round(small, 2), round(large, 2)
            row[f"{measure.__name__}_ratio"] = round(large / small, 1)
        rows.append(row)
    return {"bytes": (SMALL, LARGE), "rows": rows}
