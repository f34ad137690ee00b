"""Calls to the provider."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from starlette.requests import Request
from yarl import URL

from clawvm.proxy import wire
from clawvm.server.problems import Refusal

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
    request: Request, url: str, body: bytes, number: int = 0
) -> AsyncIterator[aiohttp.ClientResponse]:
    """The client's request, with this body. Leaving the block early closes the connection."""
    query = request.scope["query_string"].decode()
    target = URL(f"{url}?{query}" if query else url, encoded=True)
    headers = wire.passed_on(request.headers.raw)
    if number:
        # Under the same key, each later call for one request would get the first one's answer.
        suffix = b"-%d" % number
        headers = [(n, v + suffix if n == b"idempotency-key" else v) for n, v in headers]
    try:
        async with request.app.state.upstreams.request(
            request.method,
            target,
            data=body or None,
            headers=[(name.decode(), value.decode(errors="replace")) for name, value in headers],
            allow_redirects=False,
            proxy=_proxy_for(target.scheme, target.host or ""),
        ) as response:
            yield response
    # Their own messages can quote the URL, whose query may hold a key.
    except TimeoutError:
        raise Refusal(504, "UPSTREAM_TIMEOUT", "The provider did not answer in time.") from None
    except aiohttp.ClientError as error:
        detail = f"The connection to the provider failed ({type(error).__name__})."
        raise Refusal(502, "UPSTREAM_FAILED", detail) from None


async def chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > _MOST_BYTES:
            detail = f"The provider's response is over {_MOST_BYTES >> 20} MB."
            raise Refusal(502, "UPSTREAM_FAILED", detail)
        yield chunk


async def read(response: aiohttp.ClientResponse) -> bytes:
    return b"".join([chunk async for chunk in chunks(response)])


@cache
def _proxy_for(scheme: str, host: str) -> str | None:
    """aiohttp's own reading of the environment would also send the operator's .netrc."""
    return None if proxy_bypass(host) else getproxies().get(scheme)
