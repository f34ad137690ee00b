"""The routes that look into one session."""

from __future__ import annotations

import json
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from clawvm.core.pages import Resolution
from clawvm.server.access import Reader
from clawvm.server.config import Name
from clawvm.server.inspector import page_lists, resolutions, sessions, stories, turns
from clawvm.server.inspector.first_view import first_view
from clawvm.server.inspector.parameters import Count, Offset
from clawvm.server.inspector.pulse import pulse
from clawvm.server.replies import Reply

router = APIRouter()


async def _session(request: Request, caller: Reader, session: Name) -> sessions.Opened:
    timelines = request.app.state.timelines
    return await caller.engine.run(sessions.open_session(caller, timelines, session))


Session = Annotated[sessions.Opened, Depends(_session)]
TurnOrLatest = Annotated[int | None, Query(ge=1)]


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
    turn: TurnOrLatest = None,
    span: Count = 200,
) -> Reply:
    trace_url = request.app.state.config.trace_url
    return Reply(await caller.engine.run(turns.overview(opened, turn, span, trace_url)))


@router.get("/pulse")
async def show_pulse(caller: Reader, session: Name) -> Reply:
    return Reply(await caller.engine.run(pulse(caller, session)))


@router.get("/pages")
async def list_pages(
    caller: Reader,
    opened: Session,
    turn: TurnOrLatest = None,
    show: page_lists.Selection = "sent",
    offset: Offset = 0,
) -> Reply:
    return Reply(await caller.engine.run(page_lists.pages(opened, turn, show, offset)))


@router.get("/request")
async def exact_request(caller: Reader, opened: Session, turn: Count) -> Response:
    """Return a turn's request already indented, since a browser would round large numbers."""
    body = await caller.engine.run(turns.request(opened, turn))
    text = json.dumps(body, indent=2, ensure_ascii=False)
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


@router.get("/page")
async def page_resolutions(
    caller: Reader,
    opened: Session,
    page: str,
    turn: TurnOrLatest = None,
    form: Resolution = "full",
    offset: Offset = 0,
) -> Reply:
    """Return a page's forms. `offset` is into the text of `form`."""
    showing = resolutions.side_by_side(opened, turn, page, {form: offset})
    return Reply(await caller.engine.run(showing))


@router.get("/story")
async def page_story(opened: Session, page: str, offset: Offset = 0) -> Reply:
    return Reply(stories.story(opened, page, offset))
