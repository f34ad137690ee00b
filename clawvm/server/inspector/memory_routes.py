"""The routes that show memory pages."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request

from clawvm.core.pages import ScopeKind
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.server.access import Caller, Reader
from clawvm.server.config import Name
from clawvm.server.inspector import memory, memory_edits, memory_versions
from clawvm.server.inspector.memory_rejections import rejections
from clawvm.server.inspector.parameters import Count, Offset
from clawvm.server.inspector.windows import excerpt, window
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

_LINES_SHOWN = 200

router = APIRouter()
router.include_router(memory_edits.router)


async def _memory(
    caller: Reader, scope: ScopeKind, session: Name | None = None, user: Owner = None
) -> MemoryOps:
    return await caller.engine.run(memory.reach(caller, scope, session, user))


Memory = Annotated[MemoryOps, Depends(_memory)]


@router.get("/memory")
async def list_memory(
    caller: Reader,
    ops: Memory,
    search: str = "",
    state: Literal["live", "archived", "erased"] | None = None,
    offset: Offset = 0,
) -> Reply:
    pages = await caller.engine.run(memory.pages(ops, search, state, offset))
    return Reply(pages | _access(caller, ops))


@router.get("/memory/rejections")
async def list_rejections(request: Request, caller: Reader, ops: Memory) -> Reply:
    return Reply(await caller.engine.run(rejections(caller, request.app.state.timelines, ops)))


@router.get("/versions")
async def list_versions(caller: Reader, ops: Memory, page: Name, offset: Offset = 0) -> Reply:
    versions = await caller.engine.run(memory_versions.versions(caller, ops, page, offset))
    return Reply(versions | _access(caller, ops))


@router.get("/memory/text")
async def read_version(
    caller: Reader, ops: Memory, page: Name, version: Count, offset: Offset = 0
) -> Reply:
    text = await caller.engine.run(memory_versions.text(ops, page, version))
    return Reply(excerpt(text, offset))


@router.get("/memory/differences")
async def compare_versions(
    caller: Reader, ops: Memory, page: Name, old: Count, new: Count, offset: Offset = 0
) -> Reply:
    lines = await caller.engine.run(memory_versions.comparison(ops, page, old, new))
    shown, place = window(lines, offset, _LINES_SHOWN)
    return Reply(place | {"items": shown})


@router.get("/memory/editable")
async def read_for_editing(caller: Reader, ops: Memory, page: Name | None = None) -> Reply:
    """With no page, or one that is not in use, `current` is null."""
    # Reading the table checks the session's owner, even if there is no page to read.
    await caller.engine.run(memory.table_of(ops))
    found = await caller.engine.run(ops.get(page)) if page else None
    return Reply({"current": found and memory_versions.editable(found)} | _access(caller, ops))


def _access(caller: Caller, ops: MemoryOps) -> Report:
    return {"may": memory.rights(caller, ops), "path": ops.scope.path}
