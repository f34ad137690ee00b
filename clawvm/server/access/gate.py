"""Finds a request's caller from its token."""

from __future__ import annotations

import hashlib
import json
import re
import time
from functools import lru_cache, partial

from starlette.datastructures import Headers

from clawvm.core.errors import AccessDeniedError
from clawvm.engine.engine import AsyncEngine
from clawvm.server.access.callers import Caller
from clawvm.server.access.oidc import Oidc
from clawvm.server.config import Config
from clawvm.server.grants import Grant
from clawvm.server.loopback import is_loopback
from clawvm.server.problems import unauthenticated

_OWN_HEADER = "X-ClawVM-Token"
_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")
_MOST_VIEWS = 4_096


class Gate:
    def __init__(self, config: Config, engine: AsyncEngine) -> None:
        self._config = config
        self._view = lru_cache(_MOST_VIEWS)(engine.view)
        self._local = Caller(engine, "admin") if config.is_open else None
        self._oidc = Oidc(config.oidc, config.namespace) if config.oidc else None
        self._from_file: tuple[Grant, ...] = ()
        self._grants = _by_digest(config.grants)

    def refresh(self) -> None:
        """Take up a change to the tokens file."""
        file = self._config.tokens_file
        if file and (grants := file.current()) is not self._from_file:
            self._from_file, self._grants = grants, _by_digest(self._config.grants + grants)

    def check_origin(self, headers: Headers) -> None:
        """With no tokens, a web page must not reach the service through its visitor's browser."""
        if not self._local:
            return
        host = _HOST.fullmatch(headers.get("host", ""))
        if not host or not is_loopback(host["v6"] or host["name"]):
            raise AccessDeniedError("With no tokens set, the Host header must name loopback.")
        if any(origin != f"http://{host[0]}" for origin in headers.getlist("origin")):
            raise AccessDeniedError("With no tokens set, requests from other origins are refused.")

    async def identify(self, headers: Headers, proxied: bool) -> Caller:
        """Find the caller. On a `proxied` request, Authorization is the provider's."""
        if self._local:
            return self._local
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if proxied or _OWN_HEADER in headers:
            scheme, token = "bearer", headers.get(_OWN_HEADER, "")
        token = token.strip() if scheme.lower() == "bearer" else ""
        # It is looked up by its digest, so timing tells nothing of any token.
        if grant := self._grants.get(digest := _digest(token)):
            caller = self._holder_of(grant, digest)
        elif self._oidc and token.count(".") == 2:
            caller = await self._subject_of(self._oidc, token)
        else:
            how = f"{_OWN_HEADER}: TOKEN" if proxied else "Authorization: Bearer TOKEN"
            raise unauthenticated(f"Send a valid token, as in {how}.")
        caller.check_token()
        return caller

    def _holder_of(self, grant: Grant, digest: bytes) -> Caller:
        name = grant.name or f"unnamed-{hashlib.sha256(b'name' + digest).hexdigest()[:12]}"
        return Caller(
            self._view(grant.namespace, may_pin=grant.role == "admin"),
            grant.role,
            grant.user,
            _identity("token", name, grant.namespace, grant.user) if grant.name else digest,
            f"token:{name}",
            partial(self._check_grant, grant, digest),
        )

    async def _subject_of(self, oidc: Oidc, token: str) -> Caller:
        subject = await oidc.verify(token)
        return Caller(
            self._view(subject.namespace, may_pin=subject.role == "admin"),
            subject.role,
            subject.user,
            _identity("oidc", subject.issuer, subject.id, subject.namespace, subject.user),
            f"oidc:{subject.id}",
            partial(_check_expiry, subject.expires),
        )

    def _check_grant(self, admitted: Grant, digest: bytes) -> None:
        self.refresh()
        grant = self._grants.get(digest)
        if not grant or _rights(grant) != _rights(admitted):
            raise unauthenticated("The token has been revoked.")
        if grant.expires:
            _check_expiry(grant.expires.timestamp())


def _check_expiry(expires: float) -> None:
    if time.time() >= expires:
        raise unauthenticated("The token has expired.")


def _rights(grant: Grant) -> tuple[str | None, ...]:
    return grant.namespace, grant.role, grant.user


def _by_digest(grants: tuple[Grant, ...]) -> dict[bytes, Grant]:
    return {_digest(grant.token): grant for grant in grants}


def _identity(*names: str | None) -> bytes:
    # The list has spaces in it, and no token has, so it cannot be an unnamed token's digest.
    return _digest(json.dumps(names))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
