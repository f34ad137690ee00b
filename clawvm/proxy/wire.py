"""Headers and server-sent events, on their way between a client and its provider."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any, NamedTuple

from clawvm.core.texts import encode_if_ordinary

Headers = list[tuple[bytes, bytes]]

_OF_ONE_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding "
    b"upgrade expect host date content-length content-encoding accept-encoding".split()
)
_EVENT_END = re.compile(rb"\r?\n\r?\n")


class ServerEvent(NamedTuple):
    """A server-sent event."""

    raw: bytes
    data: bytes


def passed_on(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Drop the headers that concern one hop, and ClawVM's own."""
    lowered = [(name.lower(), value) for name, value in headers]
    return [h for h in lowered if h[0] not in _OF_ONE_HOP and not h[0].startswith(b"x-clawvm-")]


def with_length(headers: Headers, body: bytes) -> Headers:
    return [*headers, (b"content-length", b"%d" % len(body))]


def encode(value: Any) -> bytes:
    return encode_if_ordinary(value) or json.dumps(value).encode()


def event(data: Any, name: str = "") -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode(data) + b"\n\n"


async def read_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[ServerEvent]]:
    """Yield the events that each chunk completes."""
    pending = bytearray()
    async for chunk in chunks:
        searched, start, events = max(0, len(pending) - 3), 0, []
        pending += chunk
        for end in [found.end() for found in _EVENT_END.finditer(pending, searched)]:
            raw, start = bytes(pending[start:end]), end
            lines = [line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")]
            events.append(ServerEvent(raw, b"\n".join(lines)))
        del pending[:start]
        yield events
