"""One request through the proxy: fit it, send it, and answer our calls until the model is done."""

from __future__ import annotations

import json
import math
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple
from urllib.parse import quote, unquote

import aiohttp
from starlette.requests import Request
from starlette.types import Send

from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.engine.model_call import ModelCall
from clawvm.engine.session import SessionOps
from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.formats.messages import accept_all
from clawvm.formats.stops import discards_calls
from clawvm.proxy import identity, wire
from clawvm.proxy.dialect import Dialect
from clawvm.proxy.session import Proxied
from clawvm.proxy.settings import Upstream
from clawvm.server import problems
from clawvm.server.access import Caller
from clawvm.server.large_bodies import loads
from clawvm.server.proxy import upstream
from clawvm.turn.own_tools import OWN_TOOL_NAMES

MOST_ROUNDS = 8
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, InvalidInputError)


class _Received(NamedTuple):
    status: int
    headers: wire.Headers
    body: bytes
    answer: Json | None


class Exchange:
    def __init__(
        self, request: Request, caller: Caller, dialect: Dialect, body: Json, to: Upstream
    ) -> None:
        self._request, self._dialect, self._body = request, dialect, dialect.prepared(body)
        self._url = dialect.url(to.url or "", request.scope["path"])
        self._format, self._run = get_format(dialect.name), caller.engine.run
        tools = body.get("tools") if isinstance(body.get("tools"), list) else ()
        theirs = {self._format.tool_name(tool) for tool in tools or () if isinstance(tool, dict)}
        hides = to.memory_tools and dialect.allows_rounds(body) and not theirs & OWN_TOOL_NAMES
        self._ours = OWN_TOOL_NAMES if hides else frozenset()
        self._stream = dialect.stream(body, self._ours, dialect.wants_json(body))
        self._streaming = False
        self._calls = count()
        name = _header(request, "x-clawvm-session")
        user = caller.acting_for(_header(request, "x-clawvm-user"))

        def open_session(id: str) -> SessionOps:
            return caller.engine.session(
                id,
                user=user,
                budget=to.budget,
                format=dialect.name,
                memory_tools=bool(hides),
                model_writes=name is not None,
            )

        who = [caller.digest.hex(), user, *identity.keys_of(request, body)]
        system = body.get(self._format.system_key) if self._format.system_key else None
        person = identity.person_of(body)
        self._session = Proxied(open_session, name, who, self._body["messages"], system, person)

    async def __call__(self, send: Send) -> None:
        self._send = send
        await self._run(self._session.begin())
        shown = None
        try:
            last, shown = await self._converse()
        except (ClawVMError, problems.Refusal) as error:
            if not self._streaming:
                raise
            explained = await problems.explain(self._request, error)
            last = _Received(
                200, [], self._dialect.error_event(json.loads(bytes(explained.body))), None
            )
        finally:
            # Before the client hears the end, since its next request may reach another replica.
            await self._run(self._session.end(shown))
        if not self._streaming:
            await self._start(
                last.status, [*last.headers, (b"content-length", b"%d" % len(last.body))]
            )
        await send({"type": "http.response.body", "body": last.body})

    async def _converse(self) -> tuple[_Received, Json | None]:
        """What is left to send, and the reply that the client then has."""
        dialect = self._dialect
        answers: list[Json] = []
        while True:
            last_round = len(answers) + 1 == MOST_ROUNDS
            received = await self._ask(self._last_round() if last_round else {})
            if (answer := received.answer) is None:
                return self._failure(received), None
            try:
                answer = dialect.completed(answer)
                reply = dialect.reply(answer)
                calls = accept_all(self._format, [reply])[0].view.calls
            except _MALFORMED:
                return self._failure(received), None
            answers.append(answer)
            await self._run(ModelCall(self._session).replied(answer))
            ours = [call for call in calls if call.name in self._ours]
            changed = bool(ours) or len(answers) > 1
            if ours and discards_calls(answer):
                ours, reply = [], dialect.reply(dialect.merged(self._body, [answer], self._ours))
            if ours or len(answers) > 1:
                await self._run(self._session.answer(reply, ours))
            if not ours or len(ours) < len(calls) or last_round or self._stream.is_final:
                whole = dialect.merged(self._body, answers, self._ours) if changed else answer
                body = received.body if whole is received.answer else wire.encode(whole)
                body = self._stream.ending(whole) if self._streaming else body
                return received._replace(body=body), dialect.reply(whole)

    def _last_round(self) -> Json:
        """The changes to a request that keep the model from calling our tools."""
        if self._dialect.requires_call(self._body) and self._body.get("tools"):
            return {"tools": self._body["tools"]}
        return {"tool_choice": self._dialect.no_tools}

    async def _ask(self, changes: Json) -> _Received:
        """One round. A refusal that another layout would mend is tried again."""
        metrics, call = self._request.app.state.metrics, ModelCall(self._session)
        tools, model = self._body.get("tools"), self._body.get("model")
        while True:
            with metrics.turn_seconds.time():
                prompt = await self._run(self._session.assemble(tools, model))
            metrics.count_turn(prompt)
            body = wire.encode(self._body | prompt.request | changes)
            async with upstream.call(self._request, self._url, body, next(self._calls)) as response:
                received = await self._receive(response)
            if received.status != 400:
                return received
            error = received.body.decode(errors="replace")
            if not await self._run(call.refused(_unescaped(error))):
                return received

    async def _receive(self, response: aiohttp.ClientResponse) -> _Received:
        headers = wire.passed_on(response.raw_headers)
        if response.status != 200 or response.content_type != "text/event-stream":
            body, answer = await upstream.read(response), None
            if response.status == 200 and not self._streaming:
                with suppress(ValueError, RecursionError):
                    answer = json.loads(body)
            return _Received(response.status, headers, body, answer)
        if not self._streaming:
            self._streaming = True
            await self._start(200, headers)
        stream = self._stream
        stream.begin_round()
        async for events in wire.read_events(self._chunks(response)):
            try:
                relayed = b"".join(map(stream.relay, events))
            except _MALFORMED:
                raise problems.Refusal(
                    502, "UPSTREAM_FAILED", "The provider's stream is malformed."
                ) from None
            if relayed:
                await self._send({"type": "http.response.body", "body": relayed, "more_body": True})
            if stream.failed:
                return _Received(200, headers, b"", None)
        if (answer := stream.answer()) is None:
            raise problems.Refusal(502, "UPSTREAM_FAILED", "The provider's stream was cut off.")
        return _Received(200, headers, b"", answer)

    async def _chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """Read to the very end, so that the connection can be used again."""
        try:
            async for chunk in upstream.chunks(response):
                yield chunk
        except (aiohttp.ClientError, TimeoutError):
            if not self._stream.ended:
                raise

    def _failure(self, received: _Received) -> _Received:
        """The provider's own response; or, once a stream has begun, its error as an event."""
        if not self._streaming or self._stream.failed:
            return received
        with suppress(*_MALFORMED):
            if (error := json.loads(received.body))["error"]:
                return received._replace(body=self._dialect.error_event(error))
        detail = f"The provider answered with status {received.status} and no valid reply."
        raise problems.Refusal(502, "UPSTREAM_FAILED", detail)

    async def _start(self, status: int, headers: wire.Headers) -> None:
        name = quote(self._session.session.settings.session, safe="").encode()
        headers = [*headers, (b"x-clawvm-session", name)]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})


def parse_body(raw: bytes) -> Json:
    try:
        body = loads(raw, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise InvalidInputError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidInputError("The body must be a JSON object.")
    if not isinstance(body.get("messages"), list) or not body["messages"]:
        raise InvalidInputError("messages must be a list of at least one message.")
    return body


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number[:20]} is not a finite number")
    return value


def _header(request: Request, name: str) -> str | None:
    value = request.headers.get(name, "").encode("latin-1")
    try:
        return unquote(value.decode(), errors="strict") or None
    except UnicodeDecodeError:
        raise InvalidInputError(f"The header {name} is not valid UTF-8.") from None


def _unescaped(error: str) -> object:
    """Some servers write `>` as an escape."""
    with suppress(ValueError, RecursionError):
        return json.loads(error)
    return error
