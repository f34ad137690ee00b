"""Serves MCP on standard input and output."""

from __future__ import annotations

import asyncio
import logging
import sys
from contextlib import redirect_stdout

from mcp.server.stdio import stdio_server

from clawvm.core.failures import SafeFormatter, log_safely
from clawvm.engine.engine import AsyncEngine
from clawvm.mcp.memory import McpMemory
from clawvm.mcp.server import create_server


def run(
    url: str | None,
    namespace: str,
    *,
    user: str | None,
    session: str | None,
    shared_writes: bool,
    remember: bool | str,
) -> None:
    """Serve until the client closes standard input."""
    log_safely(SafeFormatter(), logging.WARNING)
    with redirect_stdout(sys.stderr):  # A plugin may print as it loads.
        engine = AsyncEngine.create(url, namespace)
    memory = McpMemory(
        engine, user=user, session=session, shared_writes=shared_writes, remember=remember
    )
    asyncio.run(_serve(memory))


async def _serve(memory: McpMemory) -> None:
    server = create_server(memory)
    async with memory.engine, stdio_server() as (incoming, outgoing):
        # The SDK diverts the descriptor, but what a validator prints could be flushed after that.
        with redirect_stdout(sys.stderr):
            await server.run(incoming, outgoing, server.create_initialization_options())
