"""The routes of sessions."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from clawvm.client.aio import AsyncSession
from clawvm.core.errors import AccessDeniedError, InvalidInputError, StoreUnavailableError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.engine.claiming import claim_session
from clawvm.engine.erasure import erasing
from clawvm.engine.listing import sessions_by_recency
from clawvm.engine.session import SessionOps
from clawvm.server import bodies, schemas
from clawvm.server.access import Admin, Agent, Caller, Reader
from clawvm.server.large_bodies import BodyRoute
from clawvm.server.paging import Window
from clawvm.server.parameters import UNCONDITIONAL, Id, Key, Owner
from clawvm.server.replies import Reply
from clawvm.tools.recall import Recall

router = APIRouter(prefix="/v1/sessions", tags=["sessions"], route_class=BodyRoute)


def session_ops(
    caller: Caller,
    id: str,
    user: str | None,
    body: bodies.ForSession | None = None,
    **settings: Any,
) -> SessionOps:
    given = (user, body.user if body else None)
    named = {caller.acting_for(each) for each in given if each is not None}
    if len(named) > 1:
        raise InvalidInputError("The query and the body name different users.")
    settings["remember"] = body.remember if body else False
    return caller.engine.session(id, user=next(iter(named), caller.user), **settings)


def open_session(
    caller: Caller,
    id: str,
    user: str | None,
    body: bodies.ForSession | None = None,
    **settings: Any,
) -> AsyncSession:
    """Open a session as the request's user. Each operation then checks the session's owner."""
    return AsyncSession(caller.engine, session_ops(caller, id, user, body, **settings))


@router.get("", response_model=schemas.Listing[schemas.Session])
async def list_sessions(caller: Reader, window: Window, user: Owner = None) -> Reply:
    """The namespace's sessions, or one user's, by id."""
    engine, user = caller.engine, caller.acting_for(user)
    written = await engine.run(sessions_by_recency(engine.log, engine.namespace, user))
    return window.by_id({s.id: {"id": s.id, "written": at} for s, at in written.items()})


@router.post("/{id}/turns", response_model=schemas.Prompt)
async def assemble(
    request: Request, caller: Agent, id: Id, body: bodies.TurnBody, user: Owner = None
) -> Reply:
    """The next request for the model. The same input again returns the same turn."""
    settings = body.model_dump(exclude={"user", "messages", "tools", "system", "model"})
    session, metrics = open_session(caller, id, user, body, **settings), request.app.state.metrics
    with metrics.turn_seconds.time():
        prompt = await session.assemble(
            body.messages, tools=body.tools, system=body.system, model=body.model
        )
    metrics.count_turn(prompt)
    return Reply(prompt)


@router.get("/{id}/turns/{turn}", response_model=schemas.Prompt)
async def prompt_at(
    caller: Reader, id: Id, turn: Annotated[int, Path(ge=1)], user: Owner = None
) -> Reply:
    """What an earlier turn sent."""
    return Reply(await open_session(caller, id, user).prompt_at(turn))


@router.post("/{id}/messages", status_code=204)
async def append_messages(
    caller: Agent, id: Id, body: bodies.MessagesBody, key: Key, user: Owner = None
) -> Response:
    """Add to the stored history."""
    await open_session(caller, id, user, body, format=body.format).append(body.messages, key=key)
    return Response(status_code=204)


@router.get("/{id}/history", response_model=schemas.Listing[schemas.Message])
async def history(caller: Reader, id: Id, window: Window, user: Owner = None) -> Reply:
    """The messages as they were first given."""
    return window.in_order(await open_session(caller, id, user).history())


@router.post("/{id}/tool-calls", response_model=schemas.ToolResults)
async def handle_tool_calls(
    caller: Agent, id: Id, body: bodies.ToolCallsBody, user: Owner = None
) -> Reply:
    """Results for the calls in a model's reply that ClawVM can answer."""
    if body.shared_writes:
        caller.require_shared_writes()
    session = session_ops(caller, id, user, body, **body.model_dump(exclude={"user", "reply"}))
    # A reply with no calls of ours would otherwise succeed on any session, and with Redis down.
    await caller.engine.run(session.decide(lambda _: None))
    return Reply({"messages": await caller.engine.run(session.handle_tool_calls(body.reply))})


@router.post("/{id}/usage", status_code=204)
async def report_usage(
    caller: Agent, id: Id, body: bodies.UsageBody, user: Owner = None
) -> Response:
    """Correct later counts by the provider's own."""
    await open_session(caller, id, user, body).report_usage(body.usage)
    return Response(status_code=204)


@router.post("/{id}/errors", response_model=schemas.Retry)
async def report_error(caller: Agent, id: Id, body: bodies.ErrorBody, user: Owner = None) -> Reply:
    """Learn from a context overflow, or from thinking that the provider refused."""
    session = session_ops(caller, id, user, body)
    await caller.engine.run(session.decide(lambda _: None))
    return Reply({"retry": await caller.engine.run(session.report_error(body.error))})


@router.post("/{id}/recall", response_model=Recall)
async def recall(caller: Reader, id: Id, body: bodies.RecallBody, user: Owner = None) -> Reply:
    """Search the session's history and the memory that it sees."""
    found = await open_session(caller, id, user, body).recall(body.query, limit=body.limit)
    if found.status == "denied":
        raise AccessDeniedError(str(found.reason))
    if found.status == "error":
        raise StoreUnavailableError(str(found.reason))
    return Reply(found)


@router.post("/{id}/stages", status_code=202, response_class=Response, dependencies=UNCONDITIONAL)
async def stage(
    caller: Agent, id: Id, body: bodies.StageBody, key: Key, user: Owner = None
) -> Response:
    """Store writes for the next turn, compact, reset or close to commit."""
    if body.scope == "shared":
        caller.require_shared_writes()
    session = open_session(caller, id, user, body)
    async with session.stage(body.scope, key=key) as transaction:
        await body.add_to(transaction)
    return Response(status_code=202)


@router.post("/{id}/compact", response_model=schemas.Boundary)
async def compact(caller: Agent, id: Id, user: Owner = None) -> Reply:
    """Make the next turn repack."""
    return Reply({"rejected": await open_session(caller, id, user).compact()})


@router.post("/{id}/reset", response_model=schemas.Boundary)
async def reset(caller: Agent, id: Id, user: Owner = None) -> Reply:
    """Hide the conversation so far from the model."""
    return Reply({"rejected": await open_session(caller, id, user).reset()})


@router.post("/{id}/close", response_model=schemas.Boundary)
async def close(caller: Agent, id: Id, user: Owner = None) -> Reply:
    """Mark the session as ended. Using it again reopens it."""
    return Reply({"rejected": await open_session(caller, id, user).close()})


class ClaimBody(bodies.ForSession):
    guest: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAME_CHARS,
        description="The user that the session has now, if it has one.",
    )


@router.post("/{id}/claim", response_model=schemas.Claim, dependencies=UNCONDITIONAL)
async def claim(caller: Agent, id: Id, body: ClaimBody, user: Owner = None) -> Reply:
    """Pass a guest's session to a user. This can be done once."""
    if caller.user is not None:
        # To know a session's id is no proof of having been its guest.
        raise AccessDeniedError(
            "A token bound to a user cannot claim a session. Claim it from the application that "
            "saw the guest log in."
        )
    engine, user = caller.engine, session_ops(caller, id, user, body).settings.user
    if user is None:
        raise InvalidInputError("Name the user who claims the session.")
    claiming = claim_session(engine.context, id, user, body.guest, body.remember)
    return Reply({"claimed": await engine.run(claiming)})


@router.delete("/{id}", response_model=schemas.Erasure, dependencies=UNCONDITIONAL)
async def erase_session(caller: Admin, id: Id, user: Owner = None) -> Reply:
    """Erase the session. With a user, only if it is theirs."""
    engine, user = caller.engine, caller.acting_for(user)
    if user is None:
        return Reply({"erased": await engine.run(erasing.erase_session(engine.context, id))})
    return Reply({"erased": await engine.run(erasing.erase_session(engine.context, id, user))})
