"""Refusing a body while it arrives, so that a bad one is never held or parsed whole."""

from __future__ import annotations

import asyncio
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.types import Message, Receive

from clawvm.formats.plain import MAX_DEPTH
from clawvm.server.problems import Refusal

# The request's own wrapping comes on top of what the library allows in a message.
MAX_BODY_DEPTH = MAX_DEPTH + 10

_SILENT_SECONDS = 60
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


def limited(receive: Receive, headers: Headers, max_bytes: int) -> Receive:
    def check_size(size: int) -> None:
        if size > max_bytes:
            raise Refusal(413, "TOO_LARGE", f"The body is over {max_bytes:,} bytes.")

    check_size(int(headers.get("content-length", 0)))
    is_json = headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")
    nesting, size, arriving = Nesting(), 0, True

    async def receive_within_limits() -> Message:
        nonlocal size, arriving
        try:
            # A stalled upload must not keep its place. After the body, only a hang-up comes.
            async with asyncio.timeout(_SILENT_SECONDS if arriving else None):
                message = await receive()
        except TimeoutError:
            raise Refusal(408, "INVALID_INPUT", "The body stopped arriving.") from None
        arriving = message.get("more_body", False)
        if piece := message.get("body"):
            if not is_json:
                raise Refusal(415, "INVALID_INPUT", "Send Content-Type: application/json.")
            check_size(size := size + len(piece))
            if nesting.deepest_in(piece) > MAX_BODY_DEPTH:
                detail = f"The body is nested more than {MAX_BODY_DEPTH} levels deep."
                raise Refusal(413, "TOO_LARGE", detail)
        return message

    return receive_within_limits
