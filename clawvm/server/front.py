"""What every request passes through: its span, the gate, the limits, and its log line."""

from __future__ import annotations

import logging
import time
from contextlib import nullcontext
from functools import partial
from http import HTTPMethod
from urllib.parse import quote, unquote_to_bytes

from fastapi import Request
from opentelemetry import propagate, trace
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clawvm.core.actors import acting_as
from clawvm.engine.tracing import spans
from clawvm.server import problems
from clawvm.server.access import Caller, Gate
from clawvm.server.admission import Admission
from clawvm.server.body_limits import limited
from clawvm.server.proxy.paths import dialect_of, takes_any_body
from clawvm.server.rate_limits import RateLimits

PROBES = ("/healthz", "/readyz", "/metrics")
DOCS_ASSETS = "/docs/assets"
INSPECTOR_ASSETS = "/inspector/assets"
# Any other path needs a token, so a new route is closed until it is listed here.
OPEN_PATHS = (*PROBES, "/", "/docs", "/openapi.json")
OPEN_FOLDERS = (f"{DOCS_ASSETS}/", f"{INSPECTOR_ASSETS}/")

_log = logging.getLogger("clawvm.server")


class Front:
    def __init__(self, app: ASGIApp, gate: Gate, max_body_bytes: int, max_turns: int) -> None:
        self._app, self._gate, self._max_body_bytes = app, gate, max_body_bytes
        self._admission = Admission(max_turns, max_body_bytes)
        self._rates = RateLimits()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, partial(self._next_in_lifespan, receive), send)
        elif scope["path"] in PROBES:
            await self._answer(Request(scope, receive), send)
        else:
            await self._observe(Request(scope, receive), send)

    async def _next_in_lifespan(self, receive: Receive) -> Message:
        message = await receive()
        if message["type"] == "lifespan.shutdown":
            self._rates.close()
        return message

    async def _observe(self, request: Request, send: Send) -> None:
        began, parent = time.perf_counter(), propagate.extract(request.headers)
        method = request.method if request.method in HTTPMethod.__members__ else "OTHER"
        with spans.span(method, context=parent, kind=trace.SpanKind.SERVER) as span:
            status = await self._answer(request, send)
            # The route's template stands for the path, which holds users' ids.
            route = getattr(request.scope.get("route"), "path_format", "")
            span.update_name(f"{method} {route}".strip())
            span.set_attribute("http.request.method", method)
            span.set_attribute("http.route", route)
            span.set_attribute("http.response.status_code", status)
            if status >= 500:
                span.set_status(trace.StatusCode.ERROR)
            request.app.state.metrics.requests.labels(method, route, status).inc()
            fields = {"method": method, "route": route, "status": status}
            fields["ms"] = round((time.perf_counter() - began) * 1000, 1)
            if caller := getattr(request.state, "caller", None):
                fields |= {"namespace": caller.engine.namespace, "role": caller.role}
                fields["actor"] = caller.actor
            if code := getattr(request.state, "code", None):
                fields["code"] = code
            _log.info("request", extra={"fields": fields})

    async def _answer(self, request: Request, send: Send) -> int:
        status = 0

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            caller = await self._check(request)
            acting = acting_as(caller.actor) if caller else nullcontext()
            with acting, self._admission.of(request) as hold:
                any_type = takes_any_body(request)
                receive = limited(request, self._max_body_bytes, hold, any_type=any_type)
                if caller:
                    receive = partial(_receive_from, caller, receive)
                    if not _manages_tenant(caller, request):
                        await self._rates.admit(caller.engine)
                await self._app(request.scope, receive, send_noting_status)
        except Exception as error:
            if status:
                raise
            if not isinstance(error, problems.EXPECTED):
                _log.exception("request failed")
            response = await problems.explain(request, error)
            await response(request.scope, request.receive, send_noting_status)
        return status

    async def _check(self, request: Request) -> Caller | None:
        """Return the request's caller, or None if its path needs none."""
        scope, caller = request.scope, None
        # Probes come here too, so an idle replica also reports a bad tokens file.
        self._gate.refresh()
        self._gate.check_origin(request.headers)
        # Routes are matched on escaped segments, so that an id can hold a slash.
        segments = scope["raw_path"].split(b"/")
        path = scope["path"] = "/".join(quote(unquote_to_bytes(s), safe="") for s in segments)
        if path not in OPEN_PATHS and not path.startswith(OPEN_FOLDERS):
            caller = await self._gate.identify(request.headers, bool(dialect_of(request)))
            request.state.caller = caller
        try:
            unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
        except UnicodeDecodeError:
            raise problems.Refusal(400, "INVALID_INPUT", "The URL is not valid UTF-8.") from None
        return caller


def _manages_tenant(caller: Caller, request: Request) -> bool:
    """Tell whether an admin is at the tenant's settings, which no limit may keep them from."""
    return caller.role == "admin" and request.scope["path"].split("/")[1:3] == ["v1", "tenant"]


async def _receive_from(caller: Caller, receive: Receive) -> Message:
    """Receive a piece of the body. A slow upload must not outlast its token."""
    message = await receive()
    if message["type"] == "http.request":
        caller.check_token()
    return message
