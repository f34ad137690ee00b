"""The planner's decision on each turn of the paper's workloads, beside a Redis PING."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from statistics import median, quantiles
from time import perf_counter

import redis

from clawvm.core.planner import Candidate, plan
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.policies.engine import play
from clawvm.replay.policies.generators import BUDGETS, FAMILIES
from clawvm.replay.policies.settings import POLICIES
from clawvm.replay.policies.weights import paper

ROUNDS = 5


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    """A decision is one call of `plan`. A whole turn also scores pages and judges the layout."""
    decisions: list[float] = []
    turns: list[float] = []
    pings: list[float] = []
    pages: list[int] = []

    def timed_plan(candidates: Sequence[Candidate], budget: int) -> list[int]:
        started = perf_counter()
        levels = plan(candidates, budget)
        decisions.append(perf_counter() - started)
        pages.append(len(candidates))
        return levels

    workloads = [generate(0) for generate in FAMILIES]
    with redis.Redis.from_url(url) as client:
        client.ping()
        for _round, workload, budget in product(range(ROUNDS), workloads, BUDGETS):
            started = perf_counter()
            play(workload, POLICIES["clawvm"], budget, paper, timed_plan)
            turns.append((perf_counter() - started) / len(workload.turns))
            for _turn in workload.turns:
                started = perf_counter()
                client.ping()
                pings.append(perf_counter() - started)
    return {
        "decisions": len(decisions),
        "pages_p50": median(pages),
        "plan_p50_us": round(1e6 * median(decisions), 1),
        "plan_p95_us": round(1e6 * quantiles(decisions, n=20)[-1], 1),
        "whole_turn_us": round(1e6 * median(turns), 1),
        "ping_p50_us": round(1e6 * median(pings), 1),
        "ratio": round(median(decisions) / median(pings), 2),
    }
