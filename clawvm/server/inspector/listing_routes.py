"""The routes that look across sessions."""

from __future__ import annotations

from fastapi import APIRouter

from clawvm.server.access import Reader
from clawvm.server.inspector import sessions
from clawvm.server.inspector.parameters import Offset
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

router = APIRouter()


@router.get("/caller")
async def identify(caller: Reader) -> Reply:
    return Reply({"namespace": caller.engine.namespace, "user": caller.user})


@router.get("/sessions")
async def list_sessions(
    caller: Reader, search: str = "", user: Owner = None, offset: Offset = 0
) -> Reply:
    return Reply(await caller.engine.run(sessions.list_sessions(caller, search, user, offset)))
