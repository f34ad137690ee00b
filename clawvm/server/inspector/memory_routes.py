"""The routes that show and change memory pages."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from clawvm.core.pages import ScopeKind
from clawvm.engine.memory import MemoryOps
from clawvm.server.access import Reader
from clawvm.server.config import Name
from clawvm.server.inspector import memory
from clawvm.server.inspector.parameters import Offset
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

router = APIRouter()


async def _memory(
    caller: Reader, scope: ScopeKind, session: Name | None = None, user: Owner = None
) -> MemoryOps:
    return await caller.engine.run(memory.reach(caller, scope, session, user))


Memory = Annotated[MemoryOps, Depends(_memory)]


@router.get("/memory")
async def list_memory(
    request: Request, caller: Reader, ops: Memory, search: str = "", offset: Offset = 0
) -> Reply:
    run = caller.engine.run
    pages = await run(memory.pages(ops, search, offset))
    rejected = await run(memory.rejections(caller, request.app.state.timelines, ops))
    return Reply(pages | {"rejected": rejected})


@router.get("/versions")
async def list_versions(caller: Reader, ops: Memory, page: Name, offset: Offset = 0) -> Reply:
    return Reply(await caller.engine.run(memory.versions(caller, ops, page, offset)))
