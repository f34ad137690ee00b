"""Fetches and caches the public keys of an OIDC issuer."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import jwt

from clawvm.server.oidc_settings import is_secure_url
from clawvm.server.problems import Refusal

_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
ALGORITHMS = (*_RSA, "ES256", "ES384", "ES512", "EdDSA")
"""None has a shared secret, so nothing that the issuer publishes can sign."""

_FRESH_SECONDS = 300
_STALE_SECONDS = 3_600
_SECONDS_BETWEEN_FETCHES = 3
_FETCH_SECONDS = 5
_MOST_BYTES = 2**20
_FEWEST_RSA_BITS = 2_048

_log = logging.getLogger("clawvm.server")

_Keys = dict[tuple[str | None, str], jwt.PyJWK]
"""By key id and algorithm."""


class _IssuerError(Exception):
    """The issuer's answer is of no use. The message is safe to log."""


class IssuerKeys:
    def __init__(self, issuer: str, url: str | None) -> None:
        """With no `url`, the issuer's discovery document says where the keys are."""
        self._issuer, self._url = issuer, url
        self._keys: _Keys = {}
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None
        self._problem = ""

    async def find(self, id: str | None, algorithm: str) -> jwt.PyJWK | None:
        """Return a key, or None if the issuer has no such key. Raise a 503 if it cannot say."""
        if key := self._cached(id, algorithm, _FRESH_SECONDS):
            return key
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())
        # While the issuer is down, a request waits for a new try only if it needs one now.
        too_soon = time.monotonic() < self._tried_at + _SECONDS_BETWEEN_FETCHES
        if not self._problem or not (too_soon or self._cached(id, algorithm, _STALE_SECONDS)):
            await asyncio.shield(self._fetching)
        if (key := self._cached(id, algorithm, _STALE_SECONDS)) or not self._problem:
            return key
        detail = "The token cannot be checked, as its issuer's keys cannot be fetched."
        retry = {"Retry-After": str(_SECONDS_BETWEEN_FETCHES)}
        raise Refusal(503, "ISSUER_UNAVAILABLE", detail, retry)

    def _cached(self, id: str | None, algorithm: str, seconds: float) -> jwt.PyJWK | None:
        recent = time.monotonic() - self._fetched_at < seconds
        return self._keys.get((id, algorithm)) if recent else None

    async def _refresh(self) -> None:
        # Anyone can send an unknown key id. Waiting bounds the rate, and refuses no new key.
        await asyncio.sleep(max(0, self._tried_at + _SECONDS_BETWEEN_FETCHES - time.monotonic()))
        problem = ""
        try:
            async with asyncio.timeout(_FETCH_SECONDS), aiohttp.ClientSession() as http:
                listed = await _get(http, self._url or await self._discover(http))
            self._keys, self._fetched_at = _usable(listed.get("keys")), time.monotonic()
        except TimeoutError:
            problem = "It did not answer in time."
        except (_IssuerError, aiohttp.ClientConnectorError) as error:
            problem = str(error)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = f"The request failed ({type(error).__name__})."
        if problem and problem != self._problem:
            _log.error("The OIDC issuer's keys cannot be fetched. %s", problem)
        self._tried_at, self._problem = time.monotonic(), problem

    async def _discover(self, http: aiohttp.ClientSession) -> str:
        found = await _get(http, f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != self._issuer:
            raise _IssuerError(f"It calls itself {found.get('issuer')!r:.200}.")
        if not isinstance(url := found.get("jwks_uri"), str) or not is_secure_url(url):
            raise _IssuerError("Its jwks_uri is not an https URL. Set CLAWVM_OIDC_JWKS_URL.")
        return url


async def _get(http: aiohttp.ClientSession, url: str) -> dict[str, Any]:
    parts, body = urlsplit(url), b""
    proxy = None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)
    # A redirect could lead from https to http.
    async with http.get(url, allow_redirects=False, proxy=proxy) as response:
        if response.status != 200:
            raise _IssuerError(f"{parts.path} answered with {response.status}.")
        async for chunk in response.content.iter_any():
            if len(body := body + chunk) > _MOST_BYTES:
                raise _IssuerError(f"{parts.path} is over {_MOST_BYTES:,} bytes.")
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(body), dict):
            return document
    raise _IssuerError(f"{parts.path} is not a JSON object.")


def _usable(listed: object) -> _Keys:
    if not isinstance(listed, list):
        raise _IssuerError("Its answer has no list of keys.")
    signing = [keys for entry in listed if (keys := _signing_keys(entry))]
    usable: _Keys = {(key.key_id, key.algorithm_name): key for keys in signing for key in keys}
    if len(signing) == 1:
        # An issuer with one key need not name it in its tokens.
        usable |= {(None, key.algorithm_name): key for key in signing[0]}
    return usable


def _signing_keys(entry: object) -> list[jwt.PyJWK]:
    """Read one JWK, once for each algorithm that it may be used with."""
    if not isinstance(entry, dict) or entry.get("use", "sig") != "sig" or "d" in entry:
        return []
    try:
        key = jwt.PyJWK(entry)
    except (jwt.PyJWTError, TypeError, ValueError):
        return []
    if key.algorithm_name not in ALGORITHMS or not isinstance(key.key_id, str | None):
        return []
    if key.key_type != "RSA":
        return [key]
    if key.key.key_size < _FEWEST_RSA_BITS:
        return []
    return [key] if "alg" in entry else [jwt.PyJWK(entry, algorithm) for algorithm in _RSA]
