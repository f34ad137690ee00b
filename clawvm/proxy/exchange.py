"""One request through the proxy: fit it, send it, and answer our calls until the model is done."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.model_call import ModelCall
from clawvm.formats.base import Json
from clawvm.formats.messages import accept_all
from clawvm.formats.stops import discards_calls
from clawvm.proxy import wire
from clawvm.proxy.continuations import Continuations
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.request import ProxyRequest
from clawvm.proxy.session import ProxiedSession
from clawvm.proxy.settings import Upstream
from clawvm.proxy.transport import Transport, UpstreamError, UpstreamResponse
from clawvm.turn.own_tools import OWN_TOOL_NAMES

MOST_ROUNDS = 8
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, InvalidInputError)


class _Received(NamedTuple):
    """The provider's response to one round."""

    status: int
    headers: wire.Headers
    body: bytes
    """What the client has not had of it yet."""
    answer: Json | None
    """None if the round failed."""


class Exchange:
    """Answers one request. A round is one call to the provider, and the client sees one reply."""

    def __init__(
        self,
        engine: AsyncEngine,
        dialect: Dialect,
        request: ProxyRequest,
        to: Upstream,
        transport: Transport,
    ) -> None:
        body, format = request.body, dialect.format
        self._run, self._dialect, self._transport = engine.run, dialect, transport
        self._body = dialect.prepared(body)
        tools = body.get("tools") if isinstance(body.get("tools"), list) else ()
        theirs = {format.tool_name(tool) for tool in tools or () if isinstance(tool, dict)}
        hides = to.memory_tools and dialect.allows_rounds(body) and not theirs & OWN_TOOL_NAMES
        self._ours = OWN_TOOL_NAMES if hides else frozenset()
        self._stream = dialect.stream(body, self._ours, dialect.wants_json(body))
        self._streaming = False
        self._continuations = Continuations(engine, request)
        open_session = partial(
            engine.session,
            user=request.user,
            budget=to.budget,
            format=format.name,
            memory_tools=bool(hides),
            model_writes=request.session is not None,
        )
        given = Conversation(format, self._body[format.messages_key])
        system = body.get(format.system_key) if format.system_key else None
        self._session = ProxiedSession(
            open_session, request.session, given, system, request.keys, request.person
        )

    async def run(self) -> None:
        """Answer the client. An error is raised only if none of the response has been sent."""
        await self._run(self._session.begin())
        shown: list[Json] = []
        try:
            last, shown = await self._converse()
        except ClawVMError as error:
            if not self._streaming:
                raise
            event = self._stream.error_event(await self._transport.explain(error))
            last = _Received(200, [], event, None)
        finally:
            # Before the client hears the end, since its next request may reach another replica.
            await self._run(self._session.end(shown))
        if not self._streaming:
            await self._start(last.status, wire.with_length(last.headers, last.body))
        await self._transport.write(last.body)

    async def _converse(self) -> tuple[_Received, list[Json]]:
        """Hold the rounds. Returns what is left to send, and the reply that the client then has."""
        dialect = self._dialect
        answers: list[Json] = []
        while True:
            last_round = len(answers) + 1 == MOST_ROUNDS
            received = await self._ask(self._without_our_tools() if last_round else {})
            if (answer := received.answer) is None:
                return self._failure(received), []
            try:
                answer = dialect.completed(dialect.as_asked(self._body, answer))
                reply = dialect.reply(answer)
                calls = [c for piece in accept_all(dialect.format, reply) for c in piece.view.calls]
            except _MALFORMED:
                return self._failure(received), []
            answers.append(answer)
            await self._run(ModelCall(self._session).replied(answer))
            ours = [call for call in calls if call.name in self._ours]
            changed = bool(ours) or len(answers) > 1
            if ours and discards_calls(answer):
                ours, reply = [], dialect.reply(dialect.merged(self._body, [answer], self._ours))
            if ours or len(answers) > 1:
                await self._run(self._session.answer(reply, ours))
            if not ours or len(ours) < len(calls) or last_round or self._stream.is_final:
                if held := dialect.continuation(self._body, answer, self._ours):
                    name = self._session.name
                    await self._run(self._continuations.leave(name, self._stream.id, held))
                whole = dialect.merged(self._body, answers, self._ours) if changed else answer
                body = received.body if whole is received.answer else wire.encode(whole)
                body = self._stream.ending(whole) if self._streaming else body
                return received._replace(body=body), dialect.reply(whole)

    def _without_our_tools(self) -> Json:
        """Return the changes to a request that keep the model from calling our tools."""
        if self._dialect.requires_call(self._body) and self._body.get("tools"):
            return {"tools": self._body["tools"]}
        return {"tool_choice": self._dialect.no_tools}

    async def _ask(self, changes: Json) -> _Received:
        """Hold one round. A refusal that another layout would mend is tried again."""
        tools, model = self._body.get("tools"), self._body.get("model")
        call = ModelCall(self._session)
        while True:
            prompt = await self._transport.measure(self._run(self._session.assemble(tools, model)))
            body = wire.encode(self._body | prompt.request | changes)
            async with self._transport.call(body) as response:
                received = await (self._relay if response.is_stream else self._read)(response)
            if received.status != 400:
                return received
            error = received.body.decode(errors="replace")
            if not await self._run(call.refused(_unescaped(error))):
                return received

    async def _read(self, response: UpstreamResponse) -> _Received:
        body, answer = await response.read(), None
        if response.status == 200 and not self._streaming:
            with suppress(ValueError, RecursionError):
                answer = json.loads(body)
        return _Received(response.status, response.headers, body, answer)

    async def _relay(self, response: UpstreamResponse) -> _Received:
        """Pass a round's stream on to the client, all but its end."""
        if not self._streaming:
            self._streaming = True
            await self._start(200, response.headers)
        stream = self._stream
        stream.begin_round()
        async for events in wire.read_events(self._chunks(response)):
            try:
                relayed = b"".join(map(stream.relay, events))
            except _MALFORMED:
                raise UpstreamError("The provider's stream is malformed.") from None
            if relayed:
                await self._transport.write(relayed, more=True)
            if stream.failed:
                return _Received(200, response.headers, b"", None)
        if (answer := stream.answer()) is None:
            raise UpstreamError("The provider's stream was cut off.")
        return _Received(200, response.headers, b"", answer)

    async def _chunks(self, response: UpstreamResponse) -> AsyncIterator[bytes]:
        """Read to the very end, so that the connection can be used again."""
        try:
            async for chunk in response.chunks:
                yield chunk
        except UpstreamError:
            if not self._stream.ended:
                raise

    def _failure(self, received: _Received) -> _Received:
        """Return the provider's own response or, once a stream has begun, its error as an event."""
        if not self._streaming or self._stream.failed:
            return received
        with suppress(*_MALFORMED):
            if (error := json.loads(received.body))["error"]:
                return received._replace(body=self._stream.error_event(error))
        raise UpstreamError(
            f"The provider answered with status {received.status} and no valid reply."
        )

    async def _start(self, status: int, headers: wire.Headers) -> None:
        name = quote(self._session.name, safe="").encode()
        await self._transport.start(status, [*headers, (b"x-clawvm-session", name)])


def _unescaped(error: str) -> object:
    """Parse an error's body if it is JSON, as some servers write `>` as an escape."""
    with suppress(ValueError, RecursionError):
        return json.loads(error)
    return error
