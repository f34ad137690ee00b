"""The JSON routes. They are private to the page, and change with it."""

from __future__ import annotations

import json
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response

from clawvm.core.pages import ScopeKind
from clawvm.engine.memory import MemoryOps
from clawvm.server.access import Reader
from clawvm.server.config import Name
from clawvm.server.inspector import memory, resolutions, sessions, shell, turns
from clawvm.server.inspector.first_view import first_view
from clawvm.server.inspector.timeline import Timelines
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

router = APIRouter(prefix="/inspector")


def install(app: FastAPI) -> None:
    app.state.timelines = Timelines(app.state.engine.log)
    for each in (shell.router, router):
        app.include_router(each, include_in_schema=False)


async def _session(request: Request, caller: Reader, session: Name) -> sessions.Opened:
    timelines = request.app.state.timelines
    return await caller.engine.run(sessions.open_session(caller, timelines, session))


async def _memory(
    caller: Reader, scope: ScopeKind, session: Name | None = None, user: Owner = None
) -> MemoryOps:
    return await caller.engine.run(memory.reach(caller, scope, session, user))


# Ids travel in the query, since a browser would resolve one such as ".." in a path.
Session = Annotated[sessions.Opened, Depends(_session)]
Memory = Annotated[MemoryOps, Depends(_memory)]
Count = Annotated[int, Query(ge=1)]
Offset = Annotated[int, Query(ge=0)]


@router.get("/caller")
async def identify(caller: Reader) -> Reply:
    return Reply({"namespace": caller.engine.namespace, "user": caller.user})


@router.get("/sessions")
async def list_sessions(
    caller: Reader, search: str = "", user: Owner = None, offset: Offset = 0
) -> Reply:
    return Reply(await caller.engine.run(sessions.list_sessions(caller, search, user, offset)))


@router.get("/first-view")
async def show_first_view(
    request: Request, caller: Reader, session: Name, span: Count = 200
) -> Reply:
    state = request.app.state
    looking = first_view(caller, state.timelines, session, span, state.config.trace_url)
    return Reply(await caller.engine.run(looking))


@router.get("/overview")
async def overview(
    request: Request,
    caller: Reader,
    opened: Session,
    turn: Annotated[int | None, Query(ge=1)] = None,
    span: Count = 200,
) -> Reply:
    trace_url = request.app.state.config.trace_url
    return Reply(await caller.engine.run(turns.overview(opened, turn, span, trace_url)))


@router.get("/pages")
async def list_pages(
    caller: Reader, opened: Session, turn: Count, show: turns.Selection = "sent", offset: Offset = 0
) -> Reply:
    return Reply(await caller.engine.run(turns.pages(opened, turn, show, offset)))


@router.get("/request")
async def exact_request(caller: Reader, opened: Session, turn: Count) -> Response:
    """Return a turn's request already indented, since a browser would round large numbers."""
    body = await caller.engine.run(turns.request(opened, turn))
    text = json.dumps(body, indent=2, ensure_ascii=False)
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


@router.get("/page")
async def page_resolutions(
    caller: Reader, opened: Session, turn: Count, page: str, offset: Offset = 0
) -> Reply:
    return Reply(await caller.engine.run(resolutions.side_by_side(opened, turn, page, offset)))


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
