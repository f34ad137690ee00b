"""Single-page commits a second, beside bare `XADD` through redis-py. One client, no pipelining."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import redis

from benchmarks.timing import interleaved
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession

ROUNDS, BATCH, PAGES = 50, 100, 100
TEXT = "Prefers tea to coffee, and wants invoices sent to the Oslo office on Mondays."


def batched(write: Callable[[int], object]) -> Callable[[int], object]:
    return lambda batch: [write(number) for number in range(batch * BATCH, (batch + 1) * BATCH)]


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with ClawVM(url, namespace="commit-throughput") as vm, redis.Redis.from_url(url) as bare:
        appending, creating = vm.user("appending"), vm.user("creating")
        sides = {
            "xadd": batched(lambda n: bare.xadd("bare", {"page": f"p{n % PAGES}", "text": TEXT})),
            "append": batched(lambda n: appending.append(f"p{n % PAGES}", TEXT)),
            "create": batched(lambda n: creating.create(f"p{n}", TEXT)),
        }
        times = interleaved(sides, ROUNDS, warm_up=2)
    # Totals, not medians, so that the commits that write a snapshot count.
    rates = {name: 1000 * ROUNDS * BATCH / sum(each) for name, each in times.items()}
    return {
        "commits": ROUNDS * BATCH,
        **{f"{name}_per_second": round(rate) for name, rate in rates.items()},
        "append_ratio": round(rates["append"] / rates["xadd"], 2),
        "create_ratio": round(rates["create"] / rates["xadd"], 2),
    }
