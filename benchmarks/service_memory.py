"""The resident memory of `clawvm serve` after 10,000 sessions, against after 1,000.

The default cache is still filling at 1,000. A small one is full at both points, so any growth
there is a leak.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from benchmarks.long_session import messages_of
from benchmarks.processes import resident_mb
from clawvm.harnesses.transcripts import RecordedSession
from tests.support.service import Service, grant

FEW, MANY = 1_000, 10_000
CALLERS = 4
SMALL_CACHE = 16 * 2**20


def take_turn(client: httpx.Client, number: int) -> None:
    """Each session has a user and text of its own, so that whatever is kept of either shows."""
    body = {"user": f"user-{number}", "messages": [*messages_of(0), *messages_of(10 * number + 1)]}
    client.post(f"/v1/sessions/{number}/turns", json=body).raise_for_status()


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, dict[str, float]]:
    return {
        "default_cache": measure(url, "service-memory", {}),
        "small_cache": measure(url, "small-cache", {"CLAWVM_CACHE_BYTES": str(SMALL_CACHE)}),
    }


def measure(url: str, namespace: str, variables: dict[str, str]) -> dict[str, float]:
    grants = [grant("agent", namespace, "agent")]  # type: ignore[no-untyped-call]
    sizes = {}
    with Service(url, grants, **variables) as service, ThreadPoolExecutor(CALLERS) as pool:  # type: ignore[no-untyped-call]
        for done, wanted in ((0, FEW), (FEW, MANY)):
            list(pool.map(partial(take_turn, service("agent")), range(done, wanted)))
            sizes[wanted] = resident_mb(service.process.pid)
    return {
        **{f"after_{number}_mb": round(size, 1) for number, size in sizes.items()},
        "ratio": round(sizes[MANY] / sizes[FEW], 2),
    }
