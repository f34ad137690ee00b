"""The routes of users: listing them, and exporting or erasing all that is one user's."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from clawvm.admin.user_export import user_markdown
from clawvm.core.errors import AccessDeniedError
from clawvm.engine.erasure import erasing
from clawvm.engine.listing import list_users as listed_users
from clawvm.engine.personal.export import export_user as exported
from clawvm.server import schemas
from clawvm.server.access import Admin, Reader
from clawvm.server.large_bodies import BodyRoute
from clawvm.server.paging import Window
from clawvm.server.parameters import UNCONDITIONAL, Id
from clawvm.server.replies import Reply

router = APIRouter(prefix="/v1/users", tags=["users"], route_class=BodyRoute)

Speakers = Annotated[
    list[str] | None,
    Query(description="A name under which the user speaks, besides their id. It can be repeated."),
]


@router.get("", response_model=schemas.Listing[schemas.User])
async def list_users(caller: Reader, window: Window) -> Reply:
    """The users who have sessions or memory, by id. A token bound to a user sees only them."""
    engine = caller.engine
    users = await engine.run(listed_users(engine.log, engine.namespace))
    return window.by_id({u["user"]: u for u in users if caller.user in (None, u["user"])})


@router.get(
    "/{user}/export",
    response_model=dict[str, Any],
    responses={200: {"content": {"text/markdown": {"schema": {"type": "string"}}}}},
)
async def export_user(
    caller: Admin, user: Id, format: Literal["json", "markdown"] = "json", speaker: Speakers = None
) -> Response:
    """All that is stored about the user, and nothing of anyone else."""
    caller.acting_for(user)
    if speaker and caller.user is not None:
        raise AccessDeniedError("A token bound to a user cannot say which speakers are that user.")
    export, _ = await caller.engine.run(exported(caller.engine.context, user, speaker or ()))
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

    def render() -> Response:
        if format == "json":
            return Reply(export, headers=headers)
        text = "\n".join(user_markdown(export)).encode(errors="replace")
        return Response(text, headers=headers, media_type="text/markdown")

    return await asyncio.to_thread(render)


@router.delete("/{user}", response_model=schemas.Erasure, dependencies=UNCONDITIONAL)
async def erase_user(caller: Admin, user: Id) -> Reply:
    """Erase the user's memory and sessions."""
    caller.acting_for(user)
    engine = caller.engine
    return Reply({"erased": await engine.run(erasing.erase_user(engine.context, user))})
