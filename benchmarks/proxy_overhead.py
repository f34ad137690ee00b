"""A turn through the proxy against the same turn in the library; and many streams at once.

Each request goes to an instant local upstream in four ways: directly, after the library has fitted
it, and through the proxy with and without a session name. These calls use httpx and are not
streamed. The streams are held open together, in the chat format and then in Anthropic's, and each
is compared with what the upstream sent.
"""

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
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import request_ends
from tests.support.service import Service

BUDGET = 32_000
STREAMS = 200
PIECES = 50
ROUTES = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}


def as_a_client_has_it(transcript: RecordedSession) -> RecordedSession:
    """Recorded memory calls become the client's own, as the proxy would answer and hide them."""
    text = json.dumps([transcript.messages, transcript.tools])
    messages, tools = json.loads(text.replace('"name": "memory_', '"name": "recorded_'))
    return replace(transcript, messages=messages, tools=tools)


def recorded_reply(transcript: RecordedSession, at: int) -> bytes:
    """With no usage, so that the proxy and the library fit to the same estimate."""
    message = transcript.messages[at]
    if transcript.format == "anthropic":
        return json.dumps({"type": "message", **message, "stop_reason": "end_turn"}).encode()
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return json.dumps({"object": "chat.completion", "choices": [choice]}).encode()


def stream_of(format: str, number: int) -> list[bytes]:
    texts = [f"{number}.{n} " for n in range(PIECES)]
    return (chat_stream if format == "openai" else anthropic_stream)(str(number), texts)


def chat_stream(id: str, texts: Sequence[str]) -> list[bytes]:
    deltas = [{"role": "assistant"}, *({"content": text} for text in texts), {}]
    choices = ({"index": 0, "delta": d, "finish_reason": None if d else "stop"} for d in deltas)
    chunks = [json.dumps({"id": id, "choices": [choice]}) for choice in choices]
    return [f"data: {data}\n\n".encode() for data in (*chunks, "[DONE]")]


def anthropic_stream(id: str, texts: Sequence[str]) -> list[bytes]:
    def event(kind: str, **fields: object) -> bytes:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    usage = {"input_tokens": 20, "output_tokens": 1}
    message = {"id": id, "type": "message", "role": "assistant", "content": [], "usage": usage}
    deltas = ({"type": "text_delta", "text": text} for text in texts)
    return [
        event("message_start", message=message),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(event("content_block_delta", index=0, delta=delta) for delta in deltas),
        event("content_block_stop", index=0),
        event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": PIECES}),
        event("message_stop"),
    ]


def time_calls(
    vm: ClawVM, upstream: str, proxy: str, number: int, transcript: RecordedSession
) -> tuple[dict[str, list[float]], int]:
    """Milliseconds for each request on each side, and how many unnamed sessions they took."""
    ends = request_ends(transcript)
    session = vm.session(f"library-{number}", budget=BUDGET, format=transcript.format)
    unnamed: set[str] = set()

    def in_library(turn: int) -> None:
        """What the proxy does for its client: fit the request and send it."""
        prompt = session.assemble(**transcript.request(ends[turn]))
        send(upstream, None, turn, prompt.request)

    def call(url: str, name: str | None, turn: int) -> None:
        request = {key: value for key, value in transcript.request(ends[turn]).items() if value}
        send(url, name, turn, request)

    def send(url: str, name: str | None, turn: int, request: dict[str, Any]) -> None:
        headers = {HEADER: f"{number}-{ends[turn]}"} | ({"x-clawvm-session": name} if name else {})
        body = {"model": "instant", **request}
        response = client.post(url + ROUTES[transcript.format], json=body, headers=headers)
        response.raise_for_status().json()
        if url == proxy and not name:
            unnamed.add(response.headers["x-clawvm-session"])

    with httpx.Client(trust_env=False, timeout=60) as client:
        sides: dict[str, Callable[[int], object]] = {
            "direct": partial(call, upstream, None),
            "library": in_library,
            "named": partial(call, proxy, f"named-{number}"),
            "unnamed": partial(call, proxy, None),
        }
        return interleaved(sides, len(ends)), len(unnamed)


async def intact_streams(proxy: str, format: str) -> int:
    def data_of(stream: bytes) -> list[object]:
        lines = [line.removeprefix(b"data: ") for line in stream.split(b"\n") if line]
        return [json.loads(line) if line.startswith(b"{") else line for line in lines]

    async def is_intact(number: int) -> bool:
        messages = [{"role": "user", "content": f"Count for caller {number}."}]
        response = await client.post(
            proxy + ROUTES[format],
            json={"model": "instant", "messages": messages, "stream": True},
            headers={HEADER: f"{format}-{number}"},
        )
        return data_of(response.content) == data_of(b"".join(stream_of(format, number)))

    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(trust_env=False, timeout=60, limits=limits) as client:
        return sum(await asyncio.gather(*map(is_intact, range(STREAMS))))


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, Any]:
    transcripts = [as_a_client_has_it(t) for t in transcripts if t.format in ROUTES]
    if not transcripts:
        raise InvalidInputError("proxy_overhead needs a chat or an Anthropic transcript.")
    replies: dict[str, bytes | list[bytes]] = {
        f"{format}-{n}": stream_of(format, n) for format in ROUTES for n in range(STREAMS)
    }
    for number, transcript in enumerate(transcripts):
        for end in request_ends(transcript):
            replies[f"{number}-{end}"] = recorded_reply(transcript, end)

    times: dict[str, list[float]] = {}
    streams: dict[str, float] = {}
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
            for format in ROUTES:
                start = time.perf_counter()
                streams[f"{format}_streams_intact"] = asyncio.run(intact_streams(proxy.url, format))
                streams[f"{format}_streams_seconds"] = round(time.perf_counter() - start, 2)

    median = {side: statistics.median(values) for side, values in times.items()}
    return {
        "budget": BUDGET,
        "turns": len(times["direct"]),
        **{f"{side}_p50_ms": round(value, 2) for side, value in median.items()},
        "named_ratio": round(median["named"] / median["library"], 2),
        "unnamed_ratio": round(median["unnamed"] / median["library"], 2),
        "transcripts": len(transcripts),
        "unnamed_sessions": sessions,
        "streams": STREAMS,
        **streams,
    }
