"""A warm turn with 100,000 pages in the user's scope, beside ones with 1,000 and with 100."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import mean, median

from benchmarks.population import LARGE, SMALL, Conversation, client, user_with
from benchmarks.timing import interleaved
from clawvm.harnesses.transcripts import RecordedSession

TURNS, WARM_UP = 200, 5
SEARCHED = 1_000  # Too many to weigh whole, so each new request is searched for.


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with client(url) as vm:
        sides = {
            name: Conversation(vm, name, user_with(vm, pages), WARM_UP + TURNS).turn
            for name, pages in (("small", SMALL), ("searched", SEARCHED), ("large", LARGE))
        }
        times = interleaved(sides, TURNS, WARM_UP)
    return {
        "turns": TURNS,
        **{f"{name}_p50_ms": round(median(each), 3) for name, each in times.items()},
        "ratio": round(median(times["large"]) / median(times["small"]), 2),
        "ratio_to_searched": round(median(times["large"]) / median(times["searched"]), 2),
        "ratio_of_means": round(mean(times["large"]) / mean(times["small"]), 2),
    }
