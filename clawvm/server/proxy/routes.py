"""The proxy's routes. They are the providers' to describe, so OpenAPI leaves them out."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.types import Receive, Scope, Send

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.proxy import wire
from clawvm.proxy.continuations import Continuations
from clawvm.proxy.dialects import CHAT, DIALECTS
from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.exchange import Exchange, marks_of
from clawvm.proxy.projects import in_its_project
from clawvm.proxy.request import ProxyRequest, parse_body
from clawvm.proxy.settings import ProxySettings, Upstream
from clawvm.server.access import Agent, Caller, Reader
from clawvm.server.body_limits import is_json
from clawvm.server.large_bodies import loads, parsed
from clawvm.server.parameters import remember_from
from clawvm.server.problems import Refusal
from clawvm.server.proxy.passing import relay
from clawvm.server.proxy.paths import PROVIDERS_PATH, dialect_of, may_climb
from clawvm.server.proxy.transport import HttpTransport

router = APIRouter(include_in_schema=False)

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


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


class _ProvidersPath(PathConvertor):
    regex = PROVIDERS_PATH


register_url_convertor("providers_path", _ProvidersPath())


async def fit(request: Request, caller: Agent) -> Response:
    """Fit a request to the budget, and relay the provider's reply."""
    dialect, raw = dialect_of(request) or CHAT, await request.body()
    body = await _parsed(raw)
    if not (reason := dialect.unfitted(body, request.headers)):
        dialect.checked(body)
    to = _upstream_for(request, dialect, body.get("model"))
    url = dialect.url(to.url or "", dialect.path)
    proxied = _proxied(request, caller, body, raw)
    if (project := _settings_of(request).project) and not (proxied.user or reason):
        proxied = await caller.engine.run(
            in_its_project(caller.engine, proxied, dialect.format, project)
        )

    async def answer(send: Send) -> None:
        transport = HttpTransport(request, send, url)
        if reason:
            await _relay_resumed(transport, caller, proxied, reason)
            return
        try:
            await Exchange(caller.engine, dialect, proxied, to, transport).run()
        except InvalidInputError as error:
            # The provider may take a message that we cannot read.
            if error.code != "INVALID_INPUT" or error.index is None or transport.calls:
                raise
            await relay(transport, raw, f"{dialect.format.messages_key}[{error.index}]")

    return _WhileConnected(answer)


for _dialect in DIALECTS:
    router.add_api_route(_dialect.path, fit, methods=["POST"])


@router.post("/v1/messages/count_tokens")
@router.get("/v1/models")
@router.get("/v1/models/{model:path}")
async def look_up(request: Request, caller: Reader) -> Response:
    """Relay a request that costs nothing and shows nobody's data."""
    return await pass_on(request, caller)


@router.api_route("/v1/{path:providers_path}", methods=_METHODS)
async def pass_on(request: Request, caller: Agent) -> Response:
    """Relay a request and its response as they are."""
    # The folder's name is ours to spell, so that the base path always comes first.
    path = "/v1/" + request.scope["raw_path"].decode().split("/", 2)[-1]
    if not (dialect := dialect_of(request)) or may_climb(path):
        raise Refusal(404, "NOT_FOUND", "There is no such route.")
    if "websocket" in request.headers.get("upgrade", "").lower():
        raise Refusal(426, "INVALID_INPUT", "Websockets are not served. Send the request by HTTP.")
    raw, body = await request.body(), {}
    if raw and is_json(request.headers):
        with suppress(InvalidInputError):
            body = await _parsed(raw)
    model = body.get("model") or unquote(path.partition("/v1/models/")[2])
    url = dialect.url(_upstream_for(request, dialect, model).url or "", path)
    proxied = _proxied(request, caller, body, raw)

    async def answer(send: Send) -> None:
        await _relay_resumed(HttpTransport(request, send, url), caller, proxied)

    return _WhileConnected(answer)


async def _parsed(raw: bytes) -> Json:
    return await parsed(partial(parse_body, loads=loads), raw)


def _proxied(request: Request, caller: Caller, body: Json, raw: bytes) -> ProxyRequest:
    settings, remember = _settings_of(request), _header(request, "x-clawvm-remember")
    return ProxyRequest(
        body=body,
        raw=raw,
        headers=request.headers,
        query=request.query_params.multi_items(),
        token_digest=settings.caller or caller.digest.hex(),
        one_person=settings.one_person,
        session=_header(request, "x-clawvm-session"),
        user=caller.acting_for(_header(request, "x-clawvm-user")) or settings.user,
        remember=settings.remember if remember is None else remember_from(remember),
        on_outage=settings.on_outage,
    )


async def _relay_resumed(
    transport: HttpTransport, caller: Caller, request: ProxyRequest, not_fitted: str | None = None
) -> None:
    """Relay a request, with another body if it goes on from a response that took memory rounds."""
    continuations, body = Continuations(caller.engine, request), None
    if request.body.get("previous_response_id"):
        body = await caller.engine.run(continuations.resumed())
    raw = wire.encode(body) if body else request.raw
    await relay(transport, raw, not_fitted, marks_of(continuations.degraded))


def _settings_of(request: Request) -> ProxySettings:
    """Return the service's settings, or those that a private proxy chose for this request."""
    chosen: ProxySettings = getattr(request.state, "proxy", request.app.state.config.proxy)
    return chosen


def _upstream_for(request: Request, dialect: Dialect, model: object) -> Upstream:
    to = _settings_of(request).choose(dialect.provider, model if type(model) is str else None)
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
