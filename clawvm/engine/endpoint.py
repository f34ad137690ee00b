"""Posts JSON to an OpenAI-compatible endpoint, and leaves it alone for a while after it fails."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from clawvm.core.errors import InvalidInputError

T = TypeVar("T")

_log = logging.getLogger("clawvm")

_CONNECT_TIMEOUT = 3
_TIMEOUT = 15
_REST = 30
_LONGEST_REST = 600
_MOST_REPLY_BYTES = 16_000_000
# The endpoint will never take this text, so asking again would hold up those after it.
_REFUSED = (400, 413, 422)
# A read that timed out is not repeated: the model may be at work on it, and the lease is running.
_RETRY = urllib3.Retry(
    total=2,
    read=False,
    backoff_factor=0.5,
    allowed_methods=["POST"],
    status_forcelist=[500, 502],
    respect_retry_after_header=False,  # It applies to every session, so `ready_in` keeps it.
    raise_on_status=False,
)


class EndpointError(Exception):
    """The endpoint is slow, rate-limited or down. The message holds nothing that it said."""


class Endpoint:
    """One URL. `gives` is what it is asked for, such as "summaries", and is only for messages."""

    def __init__(self, url: str, key: str | None, gives: str) -> None:
        self._url, self._gives = url, gives
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        try:
            self._http = _client_for(url)
        except HTTPError:
            raise InvalidInputError(f"The URL for {gives}, or its proxy's, is not valid.") from None
        self._rest_until = 0.0

    def ready_in(self) -> float:
        """Return how many seconds must pass before it is asked again."""
        return max(0, self._rest_until - time.monotonic())

    def post(self, request: dict[str, Any], read: Callable[[Any], T]) -> T | None:
        """Return what `read` makes of the reply, or None if the request is refused for good."""
        try:
            with self._http.request(
                "POST",
                self._url,
                body=json.dumps(request),
                headers=self._headers,
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=_TIMEOUT),
                retries=_RETRY,
                redirect=False,
                preload_content=False,
            ) as response:
                body = response.read(_MOST_REPLY_BYTES)
            if response.status in _REFUSED:
                return None
            if response.status >= 300:
                raise self.rest(f"HTTP {response.status}", _retry_after(response))
            return read(json.loads(body))
        except (HTTPError, OSError, ValueError, LookupError, TypeError) as error:
            raise self.rest(type(error).__name__) from None

    def rest(self, cause: str, seconds: float = _REST) -> EndpointError:
        """Start a rest, and return the error to raise."""
        self._rest_until = time.monotonic() + min(seconds, _LONGEST_REST)
        _log.warning("No %s for now: %s", self._gives, cause)
        return EndpointError(cause)


def _client_for(url: str) -> urllib3.PoolManager:
    """Make a client that uses the proxy that the environment names for this URL, if any."""
    target = urllib3.util.parse_url(url)
    proxy = getproxies().get(target.scheme or "")
    if not proxy or proxy_bypass(target.netloc or ""):
        return urllib3.PoolManager(maxsize=8)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
    headers = urllib3.make_headers(proxy_basic_auth=login)
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=8)


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    with suppress(InvalidHeader):
        if (seconds := _RETRY.get_retry_after(response)) is not None:
            return seconds
    return _REST
