"""The three providers' APIs on loopback, with their rules enforced and a script for a model."""

import asyncio
import inspect
import json
import math
import socket
import threading
from dataclasses import asdict

import h11

from . import anthropic, chat, responses
from .anthropic_server import AnthropicServer
from .chat_server import ChatServer
from .common import Refusal, require
from .connection import Connection
from .responses_server import ResponsesServer
from .script import Failure, Reply

PROVIDERS = {"openai": chat, "responses": responses, "anthropic": anthropic}
MODEL = "scripted"

_COUNT_TOKENS = "/v1/messages/count_tokens"
_FORMATS = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
    _COUNT_TOKENS: "anthropic",
}


class Endpoint:
    """`with Endpoint(model, limit=8_000) as endpoint:` serves from a thread at `endpoint.url`.

    `model` takes a `Request` and returns a `Reply`, a `Failure` or a text, and may be async. It
    runs on the server's loop, so it must not block. `multiplier` scales the count of input tokens,
    as another vendor's tokeniser would. Both, and `limit`, can be set while it runs.
    """

    def __init__(self, model=lambda request: "Done.", *, limit=None, multiplier=1.0, port=0):
        self.model, self.limit, self.multiplier = model, limit, multiplier
        self.other_routes = None
        """If set, answers any other route with the `events` of a `Reply` as the body's pieces."""
        self.requests = []
        self._port, self._answered, self._errors = port, 0, []
        self._servers = {
            "openai": ChatServer(),
            "responses": ResponsesServer(),
            "anthropic": AnthropicServer(),
        }

    @property
    def refusals(self):
        return [request.refusal for request in self.requests if request.refusal]

    def reset(self, limit=None):
        """Start over at the same URL, for the next test."""
        self.model, self.limit, self.multiplier = (lambda request: "Done."), limit, 1.0
        self.requests, self._answered, self.other_routes = [], 0, None

    def raise_errors(self):
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self.raise_errors()

    def _run(self, listener):
        async def serve():
            server = await asyncio.start_server(self._converse, sock=listener, backlog=1024)
            await self._stop.wait()
            server.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _converse(self, reader, writer):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = Connection(reader, writer)
        try:
            async for request in connection.requests():
                await self._route(request, connection)
        except (ConnectionError, h11.RemoteProtocolError, asyncio.CancelledError):
            pass
        except Exception as error:
            # A script's failed assertion must fail the test, whatever the client makes of it.
            self._errors.append(error)
        finally:
            writer.close()

    async def _route(self, request, connection):
        path = request.path.partition("?")[0]
        if (request.method, path) == ("GET", "/requests"):
            # For a test that runs the endpoint as another process.
            rows = [asdict(r) | {"raw": r.raw.decode(errors="replace")} for r in self.requests]
            await connection.send_json(request, 200, rows)
            return
        self.requests.append(request)
        guess = "anthropic" if "anthropic-version" in request.headers else "openai"
        request.format = _FORMATS.get(path, guess)
        error_body = PROVIDERS[request.format].error_body
        if (request.method, path) == ("GET", "/v1/models"):
            await connection.send_json(request, 200, _models(request.format))
        elif self.other_routes and (request.method != "POST" or path not in _FORMATS):
            reply = self.other_routes(request)
            await connection.send_events(request, reply.events, reply)
        elif request.method != "POST" or path not in _FORMATS:
            await connection.send_json(request, 404, error_body(404, "Not found"))
        elif refusal := self._refusal_of(request, counting=path == _COUNT_TOKENS):
            request.refusal = refusal.message
            body = error_body(400, refusal.message, refusal.param, refusal.code)
            await connection.send_json(request, 400, body)
        elif path == _COUNT_TOKENS:
            await connection.send_json(request, 200, {"input_tokens": request.tokens})
        else:
            await self._answer(request, connection)

    def _refusal_of(self, request, counting):
        rules = PROVIDERS[request.format]
        try:
            body = request.body = json.loads(request.raw)
            require(body.get("model"), "model: Field required", "model")
            if request.format == "anthropic":
                version = "anthropic-version: header is required"
                require("anthropic-version" in request.headers, version)
                require(counting or body.get("max_tokens"), "max_tokens: Field required")
            if request.format == "responses":
                request.held = self._servers["responses"].held(body)
                rules.validate(body, request.held)
            else:
                rules.validate(body)
            self._servers[request.format].check(body)
            request.tokens = math.ceil(rules.tokens(body) * self.multiplier)
        except Refusal as refusal:
            return refusal
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            return Refusal(f"The request body is malformed: {error!r}")
        too_long = self.limit is not None and request.tokens > self.limit and not counting
        return rules.overflow(request.tokens, self.limit) if too_long else None

    async def _answer(self, request, connection):
        request.number, self._answered = self._answered, self._answered + 1
        reply = self.model(request)
        reply = await connection.watch(request, reply) if inspect.isawaitable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        await asyncio.sleep(reply.delay)
        if isinstance(reply, Failure):
            body = PROVIDERS[request.format].error_body(reply.status, reply.message)
            await connection.send_json(request, reply.status, body, reply.headers)
            return
        server = self._servers[request.format]
        answer = server.answer(request, reply, self.multiplier)
        if request.body.get("stream"):
            events = reply.events or server.events(request, answer)
            await connection.send_events(request, events, reply)
        else:
            cut = reply.cut_after is not None
            await connection.send_json(request, 200, answer, reply.headers, cut)


def _models(format):
    if format == "anthropic":
        model = {"type": "model", "id": MODEL, "display_name": "Scripted"}
        data = [model | {"created_at": "2025-01-01T00:00:00Z"}]
        return {"data": data, "has_more": False, "first_id": MODEL, "last_id": MODEL}
    model = {"id": MODEL, "object": "model", "created": 1_700_000_000, "owned_by": "system"}
    return {"object": "list", "data": [model]}
