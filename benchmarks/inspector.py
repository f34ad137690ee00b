"""How quick the inspector is on a session of 10,000 turns: python -m benchmarks.inspector"""

from __future__ import annotations

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.timing import ignore_settings
from clawvm import ClawVM
from tests.support import inspected, redis_server, service

TURNS = 10_000
CLICKS = {
    "chart": "overview?span=200",
    "chart of all turns": f"overview?span={TURNS}",
    "pages": "pages?show=sent",
    "paged out": "pages?show=out",
    "changes": "pages?show=changed",
    "request": "request?",
    "resolutions": "page?page=m3",
}

# The tests' helpers are not typed.
record: Any = inspected.record
RedisServer: Any = redis_server.RedisServer
Service: Any = service.Service


def measure(url: str) -> None:
    with Service(url) as running, ThreadPoolExecutor() as pool:
        client = running()

        def timed(path: str) -> float:
            began = time.perf_counter()
            client.get(path).raise_for_status()
            return (time.perf_counter() - began) * 1000

        timed("/inspector/sessions")
        print(f"first view: {timed('/inspector/first-view?session=long'):,.0f} ms")
        opening, waits = pool.submit(timed, "/inspector/overview?session=long"), []
        while not opening.done():
            waits.append(timed("/healthz"))
            time.sleep(0.02)
        print(f"the whole index: {opening.result():,.0f} ms")
        print(f"a probe meanwhile: median {statistics.median(waits):.0f}, most {max(waits):.0f} ms")
        turns = random.Random(0).sample(range(1, TURNS + 1), 30)
        for name, route in CLICKS.items():
            times = [timed(f"/inspector/{route}&session=long&turn={turn}") for turn in turns]
            print(f"{name}: median {statistics.median(times):.0f}, most {max(times):.0f} ms")


if __name__ == "__main__":
    ignore_settings()
    with RedisServer() as server:
        with ClawVM(server.url) as vm:
            record(vm, "long", user="u1", turns=TURNS, budget=32_000, functions=10)
        measure(server.url)
