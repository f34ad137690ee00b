"""Refusing a body while it arrives, so that a bad one is never held or parsed whole."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive

from clawvm.formats.plain import MAX_DEPTH
from clawvm.server.compression import decompressed, encoding_of
from clawvm.server.problems import Refusal

# The request's own wrapping comes on top of what the library allows in a message.
MAX_BODY_DEPTH = MAX_DEPTH + 10

_SILENT_SECONDS = 60
_PIECE_BYTES = 2**18
_STEPS = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in _STEPS)


class Nesting:
    """Follows the depth of JSON that comes in pieces, which may be cut anywhere."""

    def __init__(self) -> None:
        self._depth, self._in_string, self._pending = 0, False, b""

    def deepest_in(self, piece: bytes) -> int:
        # Replacing by as many bytes takes one pass, and deleting two.
        text = (self._pending + piece).replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        self._pending = b"\\" if text.endswith(b"\\") else b""
        parts = text.split(b'"')
        brackets = b"".join(parts[self._in_string :: 2]).translate(None, _NOT_BRACKETS)
        self._in_string ^= len(parts) % 2 == 0
        depths = list(accumulate(map(_STEPS.__getitem__, brackets), initial=self._depth))
        self._depth = depths[-1]
        return max(depths)


def limited(
    request: Request, max_bytes: int, hold: Callable[[int], None], *, any_type: bool
) -> Receive:
    """Return a `receive` that gives the body decompressed. `hold` is told each size it reaches."""

    def check_size(size: int) -> None:
        if size > max_bytes:
            raise Refusal(413, "TOO_LARGE", f"The body is over {max_bytes:,} bytes.")
        hold(size)

    headers, encoding = request.headers, encoding_of(request.headers)
    check_size(int(headers.get("content-length", 0)))
    nesting = Nesting() if is_json(headers) else None
    size, arriving = 0, True

    async def next_message() -> Message:
        nonlocal size, arriving
        try:
            # A stalled upload must not keep its place. After the body, only a hang-up comes.
            async with asyncio.timeout(_SILENT_SECONDS if arriving else None):
                message = await request.receive()
        except TimeoutError:
            raise Refusal(408, "INVALID_INPUT", "The body stopped arriving.") from None
        arriving = message.get("more_body", False)
        if piece := message.get("body"):
            if not nesting and not any_type:
                raise Refusal(415, "INVALID_INPUT", "Send Content-Type: application/json.")
            check_size(size := size + len(piece))
        return message

    def check_depth(body: bytes) -> None:
        for start in range(0, len(body) if nesting else 0, _PIECE_BYTES):
            if nesting and nesting.deepest_in(body[start : start + _PIECE_BYTES]) > MAX_BODY_DEPTH:
                detail = f"The body is nested more than {MAX_BODY_DEPTH} levels deep."
                raise Refusal(413, "TOO_LARGE", detail)

    async def receive_plain() -> Message:
        message = await next_message()
        check_depth(message.get("body", b""))
        return message

    async def receive_decompressed() -> Message:
        pieces = []
        while (message := await next_message())["type"] == "http.request":
            pieces.append(message.get("body", b""))
            if not arriving:
                break
        if message["type"] != "http.request" or not size:
            return message
        body = await asyncio.to_thread(decompressed, b"".join(pieces), encoding, max_bytes + 1)
        check_size(len(body))
        await asyncio.to_thread(check_depth, body)
        return {"type": "http.request", "body": body, "more_body": False}

    return receive_decompressed if encoding else receive_plain


def is_json(headers: Headers) -> bool:
    return headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")
