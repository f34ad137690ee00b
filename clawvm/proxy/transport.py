"""What an exchange needs of HTTP. The service provides it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from clawvm.core.errors import ClawVMError
from clawvm.formats.base import Json
from clawvm.proxy.wire import Headers
from clawvm.turn.render.prompt import Prompt


class UpstreamError(ClawVMError):
    """The provider could not be reached, or sent something that is no response."""

    code = "UPSTREAM_FAILED"


class UpstreamResponse(NamedTuple):
    """The provider's response, with its body still to be read."""

    status: int
    headers: Headers
    """Those that are passed on to the client."""
    is_stream: bool
    chunks: AsyncIterator[bytes]

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])


class Transport(Protocol):
    """The connections of one request: to the provider, and back to the client."""

    def call(self, body: bytes) -> AbstractAsyncContextManager[UpstreamResponse]:
        """Send the client's request to the provider, with this body."""

    async def start(self, status: int, headers: Headers) -> None:
        """Send the client the start of its response."""

    async def write(self, data: bytes, *, more: bool = False) -> None:
        """Send the client the body of its response, or a part of it."""

    async def explain(self, error: ClawVMError) -> Json:
        """Return the body that the client would get for this error."""

    async def measure(self, turn: Awaitable[Prompt]) -> Prompt:
        """Await a turn, and count it in the service's metrics."""
