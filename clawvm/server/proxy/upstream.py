"""Calls to the provider."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from starlette.requests import Request
from yarl import URL

from clawvm.proxy import wire
from clawvm.proxy.transport import UpstreamError, UpstreamResponse

_CONNECT_SECONDS = 10
_MOST_BYTES = 256 * 2**20


def open_connections(timeout: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        # Callers share it, so it must remember nothing of any of them.
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=min(timeout, _CONNECT_SECONDS), sock_read=timeout),
    )


@asynccontextmanager
async def call(
    request: Request, url: str, body: bytes, number: int
) -> AsyncIterator[UpstreamResponse]:
    """Send the client's request with this body. Leaving the block early closes the connection."""
    query = request.scope["query_string"].decode()
    target = URL(f"{url}?{query}" if query else url, encoded=True)
    headers = wire.passed_on(request.headers.raw)
    if token := request.headers.get("x-clawvm-token", "").strip().encode("latin-1"):
        # A client of the service's own routes may send the token as Authorization too.
        headers = [(name, value) for name, value in headers if token not in value.split()]
    if number:
        # Under the same key, each later call for one request would get the first one's answer.
        suffix = b"-%d" % number
        headers = [(n, v + suffix if n == b"idempotency-key" else v) for n, v in headers]
    with _as_upstream_errors():
        async with request.app.state.upstreams.request(
            request.method,
            target,
            data=body or None,
            headers=[(name.decode(), value.decode(errors="replace")) for name, value in headers],
            allow_redirects=False,
            proxy=_proxy_for(target.scheme, target.host or ""),
        ) as response:
            is_stream = response.status == 200 and response.content_type == "text/event-stream"
            passed_on = wire.passed_on(response.raw_headers)
            yield UpstreamResponse(response.status, passed_on, is_stream, _chunks(response))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    with _as_upstream_errors():
        async for chunk in response.content.iter_any():
            if (size := size + len(chunk)) > _MOST_BYTES:
                raise UpstreamError(f"The provider's response is over {_MOST_BYTES >> 20} MB.")
            yield chunk


@contextmanager
def _as_upstream_errors() -> Iterator[None]:
    """Replace aiohttp's errors, whose messages can quote a URL that holds a key."""
    try:
        yield
    except TimeoutError:
        problem = "The provider did not answer in time."
        raise UpstreamError(problem, code="UPSTREAM_TIMEOUT") from None
    except aiohttp.ClientError as error:
        problem = f"The connection to the provider failed ({type(error).__name__})."
        raise UpstreamError(problem) from None


@cache
def _proxy_for(scheme: str, host: str) -> str | None:
    """Find the HTTP proxy for a host. aiohttp would also send the operator's .netrc."""
    return None if proxy_bypass(host) else getproxies().get(scheme)
