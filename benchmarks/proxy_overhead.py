"""What the proxy adds to a call, against a direct call plus a library turn; and many streams."""

from __future__ import annotations

import asyncio
import json
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import httpx

from benchmarks.instant_upstream import HEADER, instant_upstream
from benchmarks.timing import interleaved
from clawvm import ClawVM, InvalidInputError
from clawvm.formats.transcripts import Transcript
from clawvm.replay.runner import request_ends
from tests.support.service import Service

BUDGET = 32_000
STREAMS = 200
PIECES = 50
ROUTES = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}


def as_a_client_has_it(transcript: Transcript) -> Transcript:
    """Recorded memory calls become the client's own, as the proxy would answer and hide them."""
    text = json.dumps([transcript.messages, transcript.tools])
    messages, tools = json.loads(text.replace('"name": "memory_', '"name": "recorded_'))
    return replace(transcript, messages=messages, tools=tools)


def recorded_reply(transcript: Transcript, at: int) -> bytes:
    """With no usage, so that the proxy and the library fit to the same estimate."""
    message = transcript.messages[at]
    if transcript.format == "anthropic":
        return json.dumps({"type": "message", **message, "stop_reason": "end_turn"}).encode()
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return json.dumps({"object": "chat.completion", "choices": [choice]}).encode()


def stream_of(number: int) -> list[bytes]:
    deltas = [{"role": "assistant"}, *({"content": f"{number}.{n} "} for n in range(PIECES)), {}]
    choices = ({"index": 0, "delta": d, "finish_reason": None if d else "stop"} for d in deltas)
    chunks = [json.dumps({"id": str(number), "choices": [choice]}) for choice in choices]
    return [f"data: {data}\n\n".encode() for data in (*chunks, "[DONE]")]


def time_calls(
    vm: ClawVM, upstream: str, proxy: str, number: int, transcript: Transcript
) -> tuple[dict[str, list[float]], int]:
    """Milliseconds for each request on each side, and how many unnamed sessions they took."""
    ends = request_ends(transcript)
    session = vm.session(f"library-{number}", budget=BUDGET, format=transcript.format)
    unnamed: set[str] = set()

    def call(url: str, name: str | None, turn: int) -> None:
        request = {key: value for key, value in transcript.request(ends[turn]).items() if value}
        headers = {HEADER: f"{number}-{ends[turn]}"} | ({"x-clawvm-session": name} if name else {})
        body = {"model": "instant", **request}
        response = client.post(url + ROUTES[transcript.format], json=body, headers=headers)
        response.raise_for_status().json()
        if url == proxy and not name:
            unnamed.add(response.headers["x-clawvm-session"])

    with httpx.Client(trust_env=False, timeout=60) as client:
        sides: dict[str, Callable[[int], object]] = {
            "direct": partial(call, upstream, None),
            "library": lambda turn: session.assemble(**transcript.request(ends[turn])),
            "named": partial(call, proxy, f"named-{number}"),
            "unnamed": partial(call, proxy, None),
        }
        return interleaved(sides, len(ends)), len(unnamed)


async def intact_streams(proxy: str) -> int:
    def data_of(stream: bytes) -> list[object]:
        lines = [line.removeprefix(b"data: ") for line in stream.split(b"\n") if line]
        return [line if line == b"[DONE]" else json.loads(line) for line in lines]

    async def is_intact(number: int) -> bool:
        messages = [{"role": "user", "content": f"Count for caller {number}."}]
        response = await client.post(
            proxy + ROUTES["openai"],
            json={"model": "instant", "messages": messages, "stream": True},
            headers={HEADER: f"stream-{number}"},
        )
        return data_of(response.content) == data_of(b"".join(stream_of(number)))

    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(trust_env=False, timeout=60, limits=limits) as client:
        return sum(await asyncio.gather(*map(is_intact, range(STREAMS))))


def run(url: str, transcripts: Sequence[Transcript]) -> dict[str, Any]:
    transcripts = [as_a_client_has_it(t) for t in transcripts if t.format in ROUTES]
    if not transcripts:
        raise InvalidInputError("proxy_overhead needs a chat or an Anthropic transcript.")
    replies: dict[str, bytes | list[bytes]] = {f"stream-{n}": stream_of(n) for n in range(STREAMS)}
    for number, transcript in enumerate(transcripts):
        for end in request_ends(transcript):
            replies[f"{number}-{end}"] = recorded_reply(transcript, end)

    times: dict[str, list[float]] = {}
    sessions = 0
    with instant_upstream(replies, STREAMS) as upstream, ClawVM(url, "proxy-library") as vm:
        flags = ("--upstream", f"{upstream}/v1", "--budget", BUDGET)
        settings = {"CLAWVM_NAMESPACE": "proxy-overhead", "no_proxy": "127.0.0.1"}
        with Service(url, flags=flags, **settings) as proxy:  # type: ignore[no-untyped-call]
            for number, transcript in enumerate(transcripts):
                measured, started = time_calls(vm, upstream, proxy.url, number, transcript)
                sessions += started
                for side, values in measured.items():
                    times.setdefault(side, []).extend(values)
            start = time.perf_counter()
            intact = asyncio.run(intact_streams(proxy.url))
            seconds = time.perf_counter() - start

    median = {side: statistics.median(values) for side, values in times.items()}
    base = median["direct"] + median["library"]
    return {
        "budget": BUDGET,
        "turns": len(times["direct"]),
        **{f"{side}_p50_ms": round(value, 2) for side, value in median.items()},
        "named_ratio": round((median["named"] - median["direct"]) / base, 2),
        "unnamed_ratio": round((median["unnamed"] - median["direct"]) / base, 2),
        "transcripts": len(transcripts),
        "unnamed_sessions": sessions,
        "streams": STREAMS,
        "streams_intact": intact,
        "streams_seconds": round(seconds, 2),
    }
