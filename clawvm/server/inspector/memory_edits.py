"""The routes that change memory pages. Roles, checks and audit are those of the REST API."""

from __future__ import annotations

import json
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from clawvm.client.aio import AsyncMemory
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import PageType, ScopeKind
from clawvm.server.access import Admin, Agent
from clawvm.server.bodies import Text
from clawvm.server.config import Name
from clawvm.server.inspector.memory import reach, table_of
from clawvm.server.large_bodies import BodyRoute, parsed
from clawvm.server.parameters import Owner
from clawvm.server.replies import Reply

router = APIRouter(prefix="/memory", route_class=BodyRoute)


async def _writable(
    caller: Agent, scope: ScopeKind, session: Name | None = None, user: Owner = None
) -> AsyncMemory:
    if scope == "shared":
        caller.require_shared_writes()
    run = caller.engine.run
    ops = await run(reach(caller, scope, session, user))
    if scope != "session" and session is not None:
        # The session only says whose memory is meant. The edit is not one of its writes.
        await run(table_of(ops))
        ops = await run(reach(caller, scope, None, ops.user))
    return AsyncMemory(caller.engine, ops)


Writable = Annotated[AsyncMemory, Depends(_writable)]


class _Seen(BaseModel, extra="forbid", strict=True):
    version: int
    """The page's latest version, as far as the editor knows."""


class _Revert(_Seen):
    to: int


class _Save(BaseModel, extra="forbid", strict=True):
    version: int | None
    """The version to replace, or None to create the page."""
    text: Text
    is_object: bool = False
    """The text is JSON. It is parsed here, because a browser would round large numbers."""
    type: PageType | None = None
    structured: Text | None = None


@router.post("/save")
async def save(memory: Writable, page: Name, body: _Save) -> Reply:
    content: Any = body.text
    if body.is_object:
        content = await parsed(_object_from, str(content).encode(errors="surrogatepass"))
    form: dict[str, Any] = {"type": body.type, "structured": body.structured}
    if body.version is None:
        return Reply(await memory.create(page, content, **form))
    return Reply(await memory.replace(page, content, version=body.version, **form))


@router.post("/revert")
async def revert(memory: Writable, page: Name, body: _Revert) -> Reply:
    return Reply(await memory.revert(page, to=body.to, version=body.version))


@router.post("/archive")
async def archive(memory: Writable, page: Name, body: _Seen) -> Reply:
    return Reply(await memory.archive(page, version=body.version))


@router.post("/erase")
async def erase(_: Admin, memory: Writable, page: Name) -> Reply:
    return Reply({"erased": await memory.erase(page)})


def _object_from(text: bytes) -> dict[str, Any]:
    try:
        found = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        problem = f"This is not valid JSON. Check the quotes, commas and brackets near {place}."
        raise InvalidInputError(problem) from None
    except InvalidInputError:
        raise
    except (RecursionError, ValueError):
        raise InvalidInputError("This JSON is nested too deeply, or cannot be read.") from None
    if not isinstance(found, dict):
        raise InvalidInputError('An object goes between braces, as in {"language": "French"}.')
    return found


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(fields)) < len(fields):
        ((name, _),) = Counter(name for name, _ in fields).most_common(1)
        raise InvalidInputError(f"The field {name!r:.100} is there twice, and one would be lost.")
    return found
