"""One request through the proxy: fit it, send it, and answer our calls until the model is done."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.model_call import ModelCall
from clawvm.engine.outage.session import Degraded
from clawvm.formats.base import Json
from clawvm.formats.messages import accept_all
from clawvm.formats.stops import discards_calls
from clawvm.harnesses import with_trailer_last
from clawvm.proxy import wire
from clawvm.proxy.additions import Additions
from clawvm.proxy.budgets import budget_for
from clawvm.proxy.continuations import Continuations
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.failures import Failure, Opening
from clawvm.proxy.naming import thread_for
from clawvm.proxy.remembering import remember_for
from clawvm.proxy.request import ProxyRequest
from clawvm.proxy.rounds import Attempt, Received, Rounds
from clawvm.proxy.session import ProxiedSession
from clawvm.proxy.settings import Upstream
from clawvm.proxy.transport import Transport, UpstreamError, UpstreamResponse
from clawvm.turn.own_tools import OWN_TOOL_NAMES

MOST_ROUNDS = 8
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, InvalidInputError)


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
        self._ours: frozenset[str] = frozenset()
        """Our tools, once the model has been given them."""
        self._stream = dialect.stream(body, self._ours, dialect.wants_json(body))
        self._streaming = False
        self._continuations = Continuations(engine, request)
        thread = thread_for(request, format)
        name, is_side_call = (
            (thread.session, thread.is_side_call) if thread else (request.session, False)
        )
        person = (thread and thread.person) or request.person
        remember = remember_for(request, person)
        open_session = partial(
            engine.session,
            user=request.user,
            budget=to.budget or budget_for(to.url or "", request.model or ""),
            format=format.name,
            memory_tools=bool(hides),
            model_writes=name is not None and not is_side_call,
            remember=remember,
        )
        given = Conversation(format, with_trailer_last(format, self._body[format.messages_key]))
        system = body.get(format.system_key) if format.system_key else None
        # A conversation must not go on in a session of another group.
        keys = [*request.keys, ["remember", remember]] if remember else request.keys
        self._session = ProxiedSession(
            open_session, name, given, system, keys, person, thread, request.on_outage
        )
        self._rounds = Rounds(
            engine,
            dialect,
            request,
            self._session,
            transport,
            url=to.url or "",
            memory_tools=bool(hides),
            # A side call has no history to page out, and its size is not the agent's doing.
            budget_may_grow=not to.budget or is_side_call,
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
            last = Received(200, [], event, None)
        finally:
            # Before the client hears the end, since its next request may reach another replica.
            await self._run(self._session.end(shown))
        if not self._streaming:
            await self._start(last.status, wire.with_length(last.headers, last.body))
        await self._transport.write(last.body)

    async def _converse(self) -> tuple[Received, list[Json]]:
        """Hold the rounds. Returns what is left to send, and the reply that the client then has."""
        dialect = self._dialect
        answers: list[Json] = []
        while True:
            last_round = len(answers) + 1 == MOST_ROUNDS
            received = await self._rounds.send(self._call, last=last_round)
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
            has_tools = Additions.TOOLS in self._session.added
            is_final = last_round or self._stream.is_final or not has_tools
            if not ours or len(ours) < len(calls) or is_final:
                if held := dialect.continuation(self._body, answer, self._ours):
                    leave = self._continuations.leave(self._session.name, self._stream.id, held)
                    await self._run(self._session.unless_down(leave))
                whole = dialect.merged(self._body, answers, self._ours) if changed else answer
                body = received.body if whole is received.answer else wire.encode(whole)
                body = self._stream.ending(whole) if self._streaming else body
                return received._replace(body=body), dialect.reply(whole)

    async def _call(self, attempt: Attempt) -> Received:
        if Additions.TOOLS in attempt.added:
            self._stream.ours = self._ours = OWN_TOOL_NAMES
        async with self._transport.call(attempt.body) as response:
            return await (self._relay if response.is_stream else self._read)(response)

    async def _read(self, response: UpstreamResponse) -> Received:
        status, body = response.status, await response.read()
        if status == 200:
            with suppress(*_MALFORMED, RecursionError):
                # Some gateways send an error as a 200.
                answer = json.loads(body)
                if self._dialect.reply(answer) or not answer.get("error"):
                    answer = None if self._streaming else answer
                    return Received(status, response.headers, body, answer)
        return Received(status, response.headers, body, None, Failure.of_response(status, body))

    async def _relay(self, response: UpstreamResponse) -> Received:
        """Pass a round's stream on to the client, all but its end and an error that opens it."""
        if not self._streaming:
            self._streaming = True
            await self._start(200, response.headers)
        stream, opening, begun = self._stream, Opening(), False
        stream.ended = False
        async for events in wire.read_events(self._chunks(response)):
            relayed, error = b"", None
            for event in events:
                if not opening.is_over and opening.is_filler(event):
                    relayed += event.raw
                elif opening.failure:
                    error = event
                    break
                else:
                    if not begun:
                        begun = True
                        stream.begin_round()
                    relayed += self._relayed(event)
            if relayed:
                await self._transport.write(relayed, more=True)
            if error or stream.failed:
                return Received(200, response.headers, b"", None, opening.failure, error)
        if not begun or (answer := stream.answer()) is None:
            raise UpstreamError("The provider's stream was cut off.")
        return Received(200, response.headers, b"", answer)

    def _relayed(self, event: wire.ServerEvent) -> bytes:
        try:
            return self._stream.relay(event)
        except _MALFORMED:
            raise UpstreamError("The provider's stream is malformed.") from None

    async def _chunks(self, response: UpstreamResponse) -> AsyncIterator[bytes]:
        """Read to the very end, so that the connection can be used again."""
        try:
            async for chunk in response.chunks:
                yield chunk
        except UpstreamError:
            if not self._stream.ended:
                raise

    def _failure(self, received: Received) -> Received:
        """Return the provider's own response or, once a stream has begun, its error as an event."""
        if received.error_event:
            if not self._stream.rounds:
                self._stream.begin_round()
            return received._replace(body=self._relayed(received.error_event))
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
        own = [(b"x-clawvm-session", name), (b"x-clawvm-budget", b"%d" % self._session.budget)]
        if degraded := self._session.degraded:
            degraded.mark_span()
        await self._transport.start(status, [*headers, *own, *marks_of(degraded)])


def marks_of(degraded: Degraded | None) -> wire.Headers:
    """Return the headers that tell a client that its request went on without Redis."""
    if not degraded:
        return []
    unseen = [(b"x-clawvm-rules-unseen", ", ".join(degraded.unseen).encode())]
    return [(b"x-clawvm-degraded", b"true"), *(unseen if degraded.unseen else ())]
