"""The longest that a small turn takes during a 20 MB one, as a share of that one's time.

The two have different sessions, and the same user and shared memory.
"""

from __future__ import annotations

import asyncio
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import httpx

from clawvm import AsyncClawVM, ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from tests.support.providers.endpoint import Endpoint
from tests.support.service import Service

LARGE_BYTES = 20_000_000
PAUSE = 0.02

Messages = list[dict[str, Any]]
Prepare = Callable[[str, Messages], Callable[[], object]]
"""Makes a session's turn ready to send, so that the caller's own encoding is not timed."""


def large_history() -> Messages:
    rows = [{"id": n, "name": f"item {n}", "stock": n % 97} for n in range(LARGE_BYTES // 52)]
    call = {"id": "c", "type": "function", "function": {"name": "export", "arguments": "{}"}}
    return [
        {"role": "user", "content": "Export the catalogue."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps(rows)},
    ]


def seconds_of(turn: Callable[[], object]) -> float:
    began = time.perf_counter()
    turn()
    return time.perf_counter() - began


def measure(prepare: Prepare) -> dict[str, float]:
    def small() -> float:
        return seconds_of(prepare("small", [{"role": "user", "content": f"Hi {time.time()}"}]))

    small()
    waits = []
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(seconds_of, prepare("large", large_history()))
        while not large.done():
            # Waking late is waiting too: it means that the large turn held the GIL.
            waits.append(seconds_of(lambda: time.sleep(PAUSE)) - PAUSE + small())
    return {
        "large_ms": round(1000 * large.result()),
        "longest_small_ms": round(1000 * max(waits)),
        "ratio": round(max(waits) / large.result(), 3),
    }


@contextmanager
def in_threads(url: str) -> Iterator[Prepare]:
    with ClawVM(url, "behind-threads") as vm:
        yield lambda name, messages: lambda: vm.session(name, user="u").assemble(messages)


@contextmanager
def on_one_loop(url: str) -> Iterator[Prepare]:
    vm, loop = AsyncClawVM(url, "behind-async"), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def wait_for(call: Any) -> object:
        return asyncio.run_coroutine_threadsafe(call, loop).result()

    try:
        yield lambda name, messages: lambda: wait_for(vm.session(name, user="u").assemble(messages))
    finally:
        wait_for(vm.close())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def over_http(client: httpx.Client, *, proxied: bool) -> Prepare:
    def prepare(name: str, messages: Messages) -> Callable[[], object]:
        path = "/v1/chat/completions" if proxied else f"/v1/sessions/{name}/turns?user=u"
        headers = {"content-type": "application/json"}
        headers |= {"x-clawvm-session": f"proxied-{name}", "x-clawvm-user": "u"}
        body = json.dumps({"model": "m", "messages": messages}).encode()
        return lambda: client.post(path, content=body, headers=headers).raise_for_status()

    return prepare


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, dict[str, float]]:
    with in_threads(url) as threaded, on_one_loop(url) as looped:
        figures = {"threads": measure(threaded), "async": measure(looped)}
    with (
        Endpoint(lambda _: "Done.") as provider,  # type: ignore[no-untyped-call]
        Service(url, flags=["--upstream", f"{provider.url}/v1"]) as service,  # type: ignore[no-untyped-call]
    ):
        figures["service"] = measure(over_http(service(), proxied=False))
        figures["proxy"] = measure(over_http(service(), proxied=True))
    return figures
