"""The caller of a request, and the roles that routes ask of it."""

from __future__ import annotations

import hmac
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from clawvm.core.errors import AccessDeniedError
from clawvm.core.pages import ScopeKind
from clawvm.engine.engine import AsyncEngine
from clawvm.memory.page import Page
from clawvm.server.grants import Role
from clawvm.server.replies import fields_of

ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

# It only describes the scheme to OpenAPI. `Gate` checks the token, before any body is read.
_BEARER = HTTPBearer(auto_error=False, scheme_name="token")


@dataclass(frozen=True, slots=True)
class Caller:
    engine: AsyncEngine
    """In the caller's namespace. Only an admin's can write a hard-pinned page."""
    role: Role
    user: str | None = None
    digest: bytes = field(default=b"", repr=False)
    """Tells callers apart. It stays the same when a named token is rotated or a JWT refreshed."""
    actor: str = "local"
    """`token:NAME` or `oidc:SUBJECT`, unless the service has no tokens."""
    check_token: Callable[[], None] = field(default=lambda: None, repr=False)
    """Raises a 401 if the token has since expired or been revoked."""

    def acting_for(self, user: str | None) -> str | None:
        """The user of a request that names this one, or none."""
        if self.user is not None and user not in (None, self.user):
            raise AccessDeniedError("This token is bound to another user.")
        return self.user if user is None else user

    def has_role(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def may_change(self, scope: ScopeKind) -> bool:
        """Tell whether the caller may change a scope that it can read, given the role for it."""
        return scope != "shared" or self.user is None

    def require_shared_writes(self) -> None:
        if not self.may_change("shared"):
            raise AccessDeniedError("A token bound to a user cannot write the shared memory.")

    def view_of(self, scope: str, page: Page) -> dict[str, Any]:
        """The fields of a page that this caller may see."""
        fields = fields_of(page) | {"content": page.content}
        if scope == "shared" and self.user is not None:
            fields |= {"session": None, "sources": []}  # They can name what is another user's.
        return fields

    def own_key(self, key: str | None) -> str | None:
        """An idempotency key that no other caller of the service can arrive at."""
        return None if key is None else hmac.new(self.digest, key.encode(), "sha256").hexdigest()


def _at_least(role: Role) -> Any:
    async def caller(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Caller:
        found: Caller = request.state.caller
        if not found.has_role(role):
            raise AccessDeniedError(f"This needs the {role} role; the token's is {found.role}.")
        return found

    return Depends(caller)


Reader = Annotated[Caller, _at_least("read")]
Agent = Annotated[Caller, _at_least("agent")]
Admin = Annotated[Caller, _at_least("admin")]
