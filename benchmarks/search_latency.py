"""A warm search of 100,000 pages, for rare words and for common ones, beside a warm turn there."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from benchmarks.population import LARGE, VOCABULARY, Conversation, client, user_with
from benchmarks.timing import interleaved
from clawvm.harnesses.transcripts import RecordedSession

ROUNDS, WARM_UP = 200, 5


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with client(url) as vm:
        conversation = Conversation(vm, "searching", user_with(vm, LARGE), WARM_UP + ROUNDS)

        def search(*words: str) -> None:
            if (status := conversation.session.recall(" ".join(words)).status) != "ok":
                raise RuntimeError(f"The search for {words} ended in {status}.")

        times = interleaved(
            {
                "turn": conversation.turn,
                "rare": lambda n: search(f"R{n * 401}", VOCABULARY[-1 - n]),
                # "Order" is in every page, and each of the others in a sixth of them or more.
                "common": lambda n: search("order", *VOCABULARY[n % 8 : n % 8 + 3]),
            },
            ROUNDS,
            WARM_UP,
        )
    medians = {name: median(each) for name, each in times.items()}
    return {
        "pages": LARGE,
        **{f"{name}_p50_ms": round(each, 3) for name, each in medians.items()},
        "rare_ratio": round(medians["rare"] / medians["turn"], 2),
        "common_ratio": round(medians["common"] / medians["turn"], 2),
    }
