"""Relays a request that is not fitted, and its response, as they are."""

from __future__ import annotations

from contextlib import suppress

from clawvm.proxy import wire
from clawvm.proxy.transport import Transport, UpstreamError

# A stored file may be a web page, which must not run at the service's origin.
_NO_SCRIPTS = (b"content-security-policy", b"sandbox")


async def relay(
    transport: Transport,
    body: bytes,
    not_fitted: str | None = None,
    marks: wire.Headers | None = None,
) -> None:
    """Send this body on. `not_fitted` is the reason, if the route is one that we fit."""
    async with transport.call(body) as response:
        headers = [*response.headers, _NO_SCRIPTS, *(marks or ())]
        if not_fitted:
            headers.append((b"x-clawvm-not-fitted", not_fitted.encode()))
        if dict(headers).get(b"content-type", b"").partition(b";")[0] == b"application/json":
            # Read whole, one that breaks off can still become an error with a status.
            content = await response.read()
            await transport.start(response.status, wire.with_length(headers, content))
            await transport.write(content)
            return
        await transport.start(response.status, headers)
        # If the provider breaks off, so does our response: the client must not take it for whole.
        with suppress(UpstreamError):
            async for chunk in response.chunks:
                await transport.write(chunk, more=True)
            await transport.write(b"")
