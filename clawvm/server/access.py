"""Who is calling, and what they may reach."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers

from clawvm.core.errors import AccessDeniedError
from clawvm.engine.engine import AsyncEngine
from clawvm.memory.page import Page
from clawvm.server.config import Config, Role
from clawvm.server.problems import Refusal
from clawvm.server.replies import fields_of

_OWN_HEADER = "X-ClawVM-Token"
_ROLES = get_args(Role)
_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")
# It only describes the scheme to OpenAPI. `Gate` checks the token, before any body is read.
_BEARER = HTTPBearer(auto_error=False, scheme_name="token")


@dataclass(frozen=True, slots=True)
class Caller:
    engine: AsyncEngine
    """In the caller's namespace. Only an admin's can write a hard-pinned page."""
    role: Role
    user: str | None = None
    digest: bytes = field(default=b"", repr=False)

    def acting_for(self, user: str | None) -> str | None:
        """The user of a request that names this one, or none."""
        if self.user is not None and user not in (None, self.user):
            raise AccessDeniedError("This token is bound to another user.")
        return self.user if user is None else user

    def require_shared_writes(self) -> None:
        if self.user is not None:
            raise AccessDeniedError("A token bound to a user cannot write the shared memory.")

    def view_of(self, scope: str, page: Page) -> dict[str, Any]:
        """The fields of a page that this caller may see."""
        fields = fields_of(page) | {"content": page.content}
        if scope == "shared" and self.user is not None:
            fields |= {"session": None, "sources": []}  # They can name what is another user's.
        return fields

    def own_key(self, key: str | None) -> str | None:
        """An idempotency key that no other token, and no direct client, can arrive at."""
        return None if key is None else hmac.new(self.digest, key.encode(), "sha256").hexdigest()


class Gate:
    def __init__(self, config: Config, engine: AsyncEngine) -> None:
        self._callers = [
            Caller(
                engine.view(grant.namespace, may_pin=grant.role == "admin"),
                grant.role,
                grant.user,
                _digest(grant.token),
            )
            for grant in config.grants
        ]
        self._local = None if config.grants else Caller(engine, "admin")

    def check_origin(self, headers: Headers) -> None:
        """With no tokens, a web page must not reach the service through its visitor's browser."""
        if not self._local:
            return
        host = _HOST.fullmatch(headers.get("host", ""))
        if not host or not is_loopback(host["v6"] or host["name"]):
            raise AccessDeniedError("With no tokens set, the Host header must name loopback.")
        if any(origin != f"http://{host[0]}" for origin in headers.getlist("origin")):
            raise AccessDeniedError("With no tokens set, requests from other origins are refused.")

    def identify(self, headers: Headers, proxied: bool) -> Caller:
        """On a `proxied` request, Authorization is the provider's and is sent on."""
        if self._local:
            return self._local
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if proxied or _OWN_HEADER in headers:
            scheme, token = "bearer", headers.get(_OWN_HEADER, "")
        # Digests have one length, and all are compared, so timing tells nothing of any token.
        digest = _digest(token.strip())
        matches = [each for each in self._callers if hmac.compare_digest(each.digest, digest)]
        if scheme.lower() != "bearer" or not matches:
            how = f"{_OWN_HEADER}: TOKEN" if proxied else "Authorization: Bearer TOKEN"
            detail = f"Send a valid token, as in {how}."
            raise Refusal(401, "UNAUTHENTICATED", detail, {"WWW-Authenticate": "Bearer"})
        return matches[0]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _at_least(role: Role) -> Any:
    async def caller(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Caller:
        found: Caller = request.state.caller
        if _ROLES.index(found.role) < _ROLES.index(role):
            raise AccessDeniedError(f"This needs the {role} role; the token's is {found.role}.")
        return found

    return Depends(caller)


Reader = Annotated[Caller, _at_least("read")]
Agent = Annotated[Caller, _at_least("agent")]
Admin = Annotated[Caller, _at_least("admin")]
