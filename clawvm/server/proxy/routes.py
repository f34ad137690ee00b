"""The providers' routes. Those are theirs to describe, so OpenAPI leaves them out."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from clawvm.proxy import wire
from clawvm.proxy.dialect import Dialect
from clawvm.proxy.paths import CHAT, dialect_of
from clawvm.proxy.settings import Upstream
from clawvm.server.access import Agent, Reader
from clawvm.server.large_bodies import parsed
from clawvm.server.problems import Refusal
from clawvm.server.proxy import upstream
from clawvm.server.proxy.exchange import Exchange, parse_body

router = APIRouter(prefix="/v1", include_in_schema=False)


class _WhileConnected(Response):
    """Answers for as long as the client listens. If it hangs up, the work is cancelled."""

    def __init__(self, answer: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The body has been read, so the next message is the disconnect.
        work, hang_up = asyncio.ensure_future(self._answer(send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait((work, hang_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work
        if work.cancelled():
            # Nobody hears it, but the log shows the usual status for a client that left.
            with suppress(RuntimeError):
                await Response(status_code=499)(scope, receive, send)


@router.post("/chat/completions")
@router.post("/messages")
async def fit(request: Request, caller: Agent) -> Response:
    body = await parsed(parse_body, await request.body())
    dialect, to = _destination(request, body.get("model"))
    return _WhileConnected(Exchange(request, caller, dialect, body, to))


@router.post("/messages/count_tokens")
@router.get("/models")
@router.get("/models/{model:path}")
async def pass_on(request: Request, _: Reader) -> Response:
    body = await request.body()
    named = request.scope["path"].partition("/models/")[2]
    if {".", ".."} & set(unquote(named).split("/")):
        raise Refusal(404, "NOT_FOUND", "There is no such model.")
    is_post = request.method == "POST"
    model = (await parsed(parse_body, body)).get("model") if is_post else unquote(named)
    dialect, to = _destination(request, model)
    url = dialect.url(to.url or "", request.scope["raw_path"].decode())

    async def answer(send: Send) -> None:
        async with upstream.call(request, url, body) as response:
            content = await upstream.read(response)
        headers = [*wire.passed_on(response.raw_headers), (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    return _WhileConnected(answer)


def _destination(request: Request, model: object) -> tuple[Dialect, Upstream]:
    dialect = dialect_of(request) or CHAT
    to = request.app.state.config.proxy.choose(dialect.name, model if type(model) is str else None)
    if not to.url:
        detail = "No upstream is set for this provider and model. See clawvm serve --upstream."
        raise Refusal(404, "NOT_FOUND", detail)
    return dialect, to
