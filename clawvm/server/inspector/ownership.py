"""Reaches a session whoever its owner is, if the caller may see it."""

from __future__ import annotations

from clawvm.core.errors import AccessDeniedError
from clawvm.engine import listing
from clawvm.engine.session import SessionOps
from clawvm.server.access import Caller
from clawvm.store.effects import Op


def reach_session(caller: Caller, id: str) -> Op[SessionOps]:
    """Open a session as the token's user, or else as its owner. Operations check they match."""
    engine = caller.engine
    table = yield from listing.existing_session(engine.log, engine.context.scope("session", id))
    owner = table.transcript.opened.user if table.transcript.opened else None
    require_own(caller, id, owner)
    return engine.session(id, user=caller.user or owner)


def require_own(caller: Caller, id: str, owner: str | None) -> None:
    if caller.user not in (None, owner):
        raise AccessDeniedError(
            f"Session {id!r} is not yours. This token shows only the sessions of {caller.user!r}."
        )
