"""The proxy's routes. They are the providers' to describe, so OpenAPI leaves them out."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.proxy import wire
from clawvm.proxy.dialects import CHAT, DIALECTS
from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.exchange import Exchange
from clawvm.proxy.request import ProxyRequest, parse_body
from clawvm.proxy.settings import Upstream
from clawvm.server.access import Agent, Reader
from clawvm.server.large_bodies import loads, parsed
from clawvm.server.problems import Refusal
from clawvm.server.proxy.paths import dialect_of
from clawvm.server.proxy.transport import HttpTransport

router = APIRouter(include_in_schema=False)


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


async def fit(request: Request, caller: Agent) -> Response:
    """Fit a request to the budget, and relay the provider's reply."""
    dialect = dialect_of(request) or CHAT
    body = await _body_of(request, dialect)
    to = _upstream_for(request, dialect, body.get("model"))
    url = dialect.url(to.url or "", dialect.path)
    proxied = ProxyRequest(
        body=body,
        headers=request.headers,
        query=request.query_params.multi_items(),
        token_digest=caller.digest.hex(),
        session=_header(request, "x-clawvm-session"),
        user=caller.acting_for(_header(request, "x-clawvm-user")),
    )

    async def answer(send: Send) -> None:
        await Exchange(caller.engine, dialect, proxied, to, HttpTransport(request, send, url)).run()

    return _WhileConnected(answer)


for _dialect in DIALECTS:
    router.add_api_route(_dialect.path, fit, methods=["POST"])


@router.post("/v1/messages/count_tokens")
@router.get("/v1/models")
@router.get("/v1/models/{model:path}")
async def pass_on(request: Request, _: Reader) -> Response:
    """Relay a request and its response as they are."""
    dialect, body = dialect_of(request) or CHAT, await request.body()
    model: object = unquote(request.scope["path"].partition("/models/")[2])
    if {".", ".."} & set(str(model).split("/")):
        raise Refusal(404, "NOT_FOUND", "There is no such model.")
    if request.method == "POST":
        model = (await _body_of(request, dialect)).get("model")
    to = _upstream_for(request, dialect, model)
    url = dialect.url(to.url or "", request.scope["raw_path"].decode())

    async def answer(send: Send) -> None:
        transport = HttpTransport(request, send, url)
        async with transport.call(body) as response:
            content = await response.read()
        await transport.start(response.status, wire.with_length(response.headers, content))
        await transport.write(content)

    return _WhileConnected(answer)


async def _body_of(request: Request, dialect: Dialect) -> Json:
    return dialect.checked(await parsed(partial(parse_body, loads=loads), await request.body()))


def _upstream_for(request: Request, dialect: Dialect, model: object) -> Upstream:
    settings = request.app.state.config.proxy
    to: Upstream = settings.choose(dialect.provider, model if type(model) is str else None)
    if not to.url:
        detail = "No upstream is set for this provider and model. See clawvm serve --upstream."
        raise Refusal(404, "NOT_FOUND", detail)
    return to


def _header(request: Request, name: str) -> str | None:
    value = request.headers.get(name, "").encode("latin-1")
    try:
        return unquote(value.decode(), errors="strict") or None
    except UnicodeDecodeError:
        raise InvalidInputError(f"The header {name} is not valid UTF-8.") from None
