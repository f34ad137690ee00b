"""The route that lists who wrote and erased what."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Query

from clawvm.core.audit import Action
from clawvm.core.errors import AccessDeniedError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.server import schemas
from clawvm.server.access import Admin
from clawvm.server.replies import Reply
from clawvm.store import audit

router = APIRouter(prefix="/v1/audit", tags=["audit"])


def _name(about: str) -> Any:
    return Query(min_length=1, max_length=2 * MAX_NAME_CHARS, description=about)


Moment = Annotated[
    float | None, Query(ge=0, allow_inf_nan=False, description="Seconds since the epoch.")
]


@router.get("", response_model=schemas.Listing[schemas.AuditRecord])
async def list_audit_records(
    caller: Admin,
    action: Annotated[list[Action] | None, Query(description="Repeat it for more.")] = None,
    actor: Annotated[str | None, _name("Such as `token:billing-bot`.")] = None,
    user: Annotated[str | None, _name("A user's id, even if they have been erased.")] = None,
    session: Annotated[str | None, _name("A session's id.")] = None,
    page: Annotated[str | None, _name("A memory page's id, or a message's.")] = None,
    since: Moment = None,
    until: Moment = None,
    cursor: Annotated[str | None, Query(description="The previous page's `next_cursor`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
) -> Reply:
    """The namespace's audit records, newest first."""
    if caller.user is not None:
        raise AccessDeniedError("A token bound to a user cannot read the audit records.")
    query = audit.Query(
        actions=action or (),
        actor=actor,
        user=user,
        session=session,
        page=page,
        since=since,
        until=until,
    )
    engine = caller.engine
    found = await engine.run(audit.find(engine.log, engine.namespace, query, limit, cursor))
    items = list(map(audit.with_time, found.records))
    return Reply({"items": items, "next_cursor": found.next_cursor})
