"""A worker's model, behind any OpenAI-compatible endpoint."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from clawvm.core.errors import InvalidInputError
from clawvm.formats.plain import valid_text
from clawvm_workers.runtime import log

_CONNECT_TIMEOUT = 3
_TIMEOUT = 15
_REST = 30
_LONGEST_REST = 600
_MOST_REPLY_BYTES = 1_000_000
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


class EndpointModel:
    """Asks one endpoint, and leaves it alone for a while after it fails."""

    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._url, self._model = f"{url.rstrip('/')}/chat/completions", model
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        try:
            self._http = _client_for(self._url)
        except HTTPError:
            raise InvalidInputError("The summary URL, or its proxy's, is not valid.") from None
        self._rest_until = 0.0

    def ready_in(self) -> float:
        return max(0, self._rest_until - time.monotonic())

    def answer(self, instructions: str, text: str) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        try:
            with self._http.request(
                "POST",
                self._url,
                body=json.dumps({"model": self._model, "messages": messages}),
                headers=self._headers,
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=_TIMEOUT),
                retries=_RETRY,
                redirect=False,
                preload_content=False,
            ) as response:
                body = response.read(_MOST_REPLY_BYTES)
            if response.status in _REFUSED:
                return ""
            if response.status >= 300:
                raise self._rest(f"HTTP {response.status}", _retry_after(response))
            choice = json.loads(body)["choices"][0]
            content = choice["message"]["content"]
            finished = choice.get("finish_reason") in (None, "stop")
            return valid_text(content).strip() if finished and isinstance(content, str) else ""
        except (HTTPError, OSError, ValueError, LookupError, TypeError) as error:
            raise self._rest(type(error).__name__, _REST) from None

    def _rest(self, cause: str, seconds: float) -> EndpointError:
        self._rest_until = time.monotonic() + min(seconds, _LONGEST_REST)
        log.warning("No summaries for now: %s", cause)
        return EndpointError(cause)


def _client_for(url: str) -> urllib3.PoolManager:
    """Make a client that uses the proxy that the environment names for this URL, if any."""
    target = urllib3.util.parse_url(url)
    proxy = getproxies().get(target.scheme or "")
    if not proxy or proxy_bypass(target.netloc or ""):
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login))


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    with suppress(InvalidHeader):
        if (seconds := _RETRY.get_retry_after(response)) is not None:
            return seconds
    return _REST
