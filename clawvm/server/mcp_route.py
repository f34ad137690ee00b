"""The route of MCP, which decides from the token and the URL what a client may reach."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from clawvm.core.errors import AccessDeniedError, InvalidInputError
from clawvm.core.extras import needs_extra
from clawvm.mcp.memory import McpMemory, default_user
from clawvm.server.access import Caller, Reader
from clawvm.server.config import Config, Name
from clawvm.server.parameters import remember_from
from clawvm.server.problems import Refusal

router = APIRouter(include_in_schema=False)


class _Options(BaseModel):
    """The URL's query. It has the options of `clawvm mcp`."""

    model_config = ConfigDict(extra="forbid")

    user: Name | None = None
    session: Name | None = None
    shared_writes: bool = False
    remember: Name = "false"


@router.post("/v1/mcp")
async def mcp(request: Request, caller: Reader, options: Annotated[_Options, Query()]) -> Response:
    """Answer one MCP message."""
    state = request.app.state
    if "x-clawvm-user" in request.headers:
        raise InvalidInputError("MCP takes its user from the token, not from X-ClawVM-User.")
    if options.shared_writes:
        caller.require_shared_writes()
    memory = McpMemory(
        caller.engine,
        user=_user_of(caller, options, state.config),
        session=options.session,
        shared_writes=options.shared_writes,
        remember=remember_from(options.remember),
        read_only=caller.role == "read",
    )
    if not hasattr(state, "mcp_response"):
        state.mcp_response = await asyncio.to_thread(_import_transport)
    # The body is read here, so that one over the limits is refused as on any other route.
    response: Response = state.mcp_response(memory, await request.body())
    return response


def _user_of(caller: Caller, options: _Options, config: Config) -> str | None:
    if not config.is_open:
        if options.user not in (None, caller.user):
            raise AccessDeniedError(
                "MCP takes its user from the token. Use one bound to that user."
            )
        return caller.user
    if options.user is None and options.session is None:
        return default_user(config.url, "?user=")
    return options.user


def _import_transport() -> Callable[[McpMemory, bytes], Response]:
    """Import the SDK, which is optional, and too slow to load at every start of the service."""
    try:
        with needs_extra("mcp", "MCP over HTTP"):
            from clawvm.mcp.http import McpResponse
    except ImportError as error:
        raise Refusal(501, "NOT_INSTALLED", str(error)) from None
    return McpResponse
