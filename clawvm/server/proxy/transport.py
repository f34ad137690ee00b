"""The connections of one proxied request."""

from __future__ import annotations

import json
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager

from starlette.requests import Request
from starlette.types import Send

from clawvm.core.errors import ClawVMError
from clawvm.formats.base import Json
from clawvm.proxy.transport import UpstreamResponse
from clawvm.proxy.wire import Headers
from clawvm.server import problems
from clawvm.server.proxy import upstream
from clawvm.turn.render.prompt import Prompt


class HttpTransport:
    """A `Transport` over ASGI to the client, and over aiohttp to the provider."""

    def __init__(self, request: Request, send: Send, url: str) -> None:
        self._request, self._send, self._url = request, send, url
        self.calls = 0

    def call(self, body: bytes) -> AbstractAsyncContextManager[UpstreamResponse]:
        self.calls += 1
        return upstream.call(self._request, self._url, body, self.calls - 1)

    async def start(self, status: int, headers: Headers) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, *, more: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def explain(self, error: ClawVMError) -> Json:
        body: Json = json.loads(bytes((await problems.explain(self._request, error)).body))
        return body

    async def measure(self, turn: Awaitable[Prompt]) -> Prompt:
        metrics = self._request.app.state.metrics
        with metrics.turn_seconds.time():
            prompt = await turn
        metrics.count_turn(prompt)
        return prompt
