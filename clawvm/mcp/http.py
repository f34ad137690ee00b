"""Serves MCP over streamable HTTP, keeping nothing from one request to the next."""

from __future__ import annotations

import sys

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from clawvm.mcp.memory import McpMemory
from clawvm.mcp.server import create_server


class McpResponse(Response):
    """Answers one request with a server of its own, which holds only that caller's memory.

    Whoever makes it has already checked the caller, the origin and the size of the body.
    """

    def __init__(self, memory: McpMemory, request_body: bytes) -> None:
        super().__init__()
        self._memory, self._request_body = memory, request_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [{"type": "http.request", "body": self._request_body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        manager = StreamableHTTPSessionManager(
            create_server(self._memory),
            stateless=True,
            json_response=True,
            max_request_body_size=sys.maxsize,
        )
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)
