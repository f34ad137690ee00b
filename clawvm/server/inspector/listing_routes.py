"""The routes that look across sessions."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

from clawvm.server.access import Reader
from clawvm.server.config import Name
from clawvm.server.inspector import savings, session_list, text_search
from clawvm.server.inspector.parameters import Offset
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

router = APIRouter()

Phrase = Annotated[str, Query(max_length=200, pattern=r"\S")]
Price = Annotated[str, Query(max_length=200)]


@router.get("/caller")
async def identify(caller: Reader) -> Reply:
    return Reply({"namespace": caller.engine.namespace, "user": caller.user})


@router.get("/sessions")
async def list_sessions(
    caller: Reader, search: str = "", user: Owner = None, offset: Offset = 0
) -> Reply:
    return Reply(await caller.engine.run(session_list.list_sessions(caller, search, user, offset)))


@router.get("/search")
async def search_text(
    caller: Reader,
    q: Phrase,
    session: Name | None = None,
    user: Owner = None,
    start: str = "",
    only: str | None = None,
    offset: Offset = 0,
) -> Reply:
    wanted = text_search.Search(q, session, user, start, only, offset)
    return Reply(await caller.engine.run(text_search.search(caller, wanted)))


@router.get("/savings")
async def session_savings(caller: Reader, session: Name, price: Price = "") -> Reply:
    return Reply(await caller.engine.run(savings.by_turn(caller, session, price)))


@router.get("/daily-savings")
async def daily_savings(
    caller: Reader,
    days: Annotated[int, Query(ge=1, le=366)] = 30,
    user: Owner = None,
    price: Price = "",
    start: str = "",
) -> Reply:
    return Reply(await caller.engine.run(savings.by_day(caller, user, days, price, start)))
