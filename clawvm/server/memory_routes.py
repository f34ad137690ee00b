"""The routes of memory: the same set for the shared scope, each user's and each session's."""

# Annotations are evaluated here: FastAPI cannot look up a function's local names later.

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Request

from clawvm.client.aio import AsyncMemory
from clawvm.core.errors import InvalidInputError
from clawvm.engine.erasure import erasing
from clawvm.memory.page import Receipt
from clawvm.server import bodies, schemas
from clawvm.server.access import Admin, Agent, Reader
from clawvm.server.large_bodies import BodyRoute
from clawvm.server.paging import Window
from clawvm.server.parameters import UNCONDITIONAL, Id, Key, Owner, Version
from clawvm.server.replies import Reply
from clawvm.server.session_routes import open_session

_Endpoint = Callable[..., Awaitable[Reply]]

router = APIRouter(route_class=BodyRoute)


async def _shared(caller: Reader, request: Request) -> AsyncMemory:
    if request.method != "GET":
        caller.require_shared_writes()
    return AsyncMemory(caller.engine, caller.engine.shared_memory())


async def _of_user(caller: Reader, user: Id) -> AsyncMemory:
    caller.acting_for(user)
    return AsyncMemory(caller.engine, caller.engine.user_memory(user))


async def _of_session(caller: Reader, id: Id, user: Owner = None) -> AsyncMemory:
    return open_session(caller, id, user).memory


class _PageWrite(NamedTuple):
    """What every write to one page names."""

    memory: AsyncMemory
    page: str
    key: str | None

    async def commit(self, op: str, status: int = 200, **arguments: Any) -> Reply:
        async with self.memory.transaction(self.key) as transaction:
            getattr(transaction, op)(self.page, **arguments)
        assert transaction.receipt
        version = transaction.receipt.versions[self.page]
        return Reply(transaction.receipt, status, {"ETag": f'"{version}"'})


def _add_routes(scope: str, prefix: str, find: Callable[..., Awaitable[AsyncMemory]]) -> None:
    found = Depends(find)

    async def page_write(
        _: Agent, memory: Annotated[AsyncMemory, found], page: Id, key: Key
    ) -> _PageWrite:
        return _PageWrite(memory, page, key)

    named = Depends(page_write)

    def route(
        method: str, path: str, name: str, model: Any, **options: Any
    ) -> Callable[[_Endpoint], _Endpoint]:
        return router.api_route(
            prefix + path,
            methods=[method],
            name=f"{name}_{scope}_memory",
            summary=name.capitalize(),
            tags=[f"{scope} memory"],
            response_model=model,
            **options,
        )

    @route("GET", "", "list", schemas.Listing[schemas.Page])
    async def list_pages(
        caller: Reader, memory: Annotated[AsyncMemory, found], window: Window
    ) -> Reply:
        """The current pages, by id."""
        pages = {page.id: page for page in await memory.list()}
        return window.by_id(pages, partial(caller.view_of, scope))

    @route("POST", "", "transact", Receipt, dependencies=UNCONDITIONAL)
    async def transact(
        _: Agent, memory: Annotated[AsyncMemory, found], body: bodies.TransactionBody, key: Key
    ) -> Reply:
        """Commit several operations, or none of them."""
        async with memory.transaction(key) as transaction:
            await body.add_to(transaction)
        return Reply(transaction.receipt)

    @route("GET", "/{page}", "get", schemas.Page)
    async def get(caller: Reader, memory: Annotated[AsyncMemory, found], page: Id) -> Reply:
        """The current version, which is also its ETag."""
        if not (current := await memory.get(page)):
            raise InvalidInputError(f"There is no page {page!r}.", code="NOT_FOUND")
        return Reply(caller.view_of(scope, current), headers={"ETag": f'"{current.version}"'})

    @route("GET", "/{page}/history", "history", schemas.Listing[schemas.Page])
    async def history(
        caller: Reader, memory: Annotated[AsyncMemory, found], page: Id, window: Window
    ) -> Reply:
        """Every version, oldest first."""
        return window.in_order(await memory.history(page), partial(caller.view_of, scope))

    @route("POST", "/{page}", "create", Receipt, status_code=201, dependencies=UNCONDITIONAL)
    async def create(write: Annotated[_PageWrite, named], body: bodies.PageBody) -> Reply:
        """Make a page that does not exist yet."""
        return await write.commit("create", 201, **dict(body))

    @route("POST", "/{page}/append", "append", Receipt, dependencies=UNCONDITIONAL)
    async def append(write: Annotated[_PageWrite, named], body: bodies.AppendBody) -> Reply:
        """Add a line to a text page, or create it. Appends never conflict."""
        return await write.commit("append", **dict(body))

    @route("POST", "/{page}/merge", "merge", Receipt)
    async def merge(
        write: Annotated[_PageWrite, named], body: bodies.MergeBody, version: Version
    ) -> Reply:
        """Add fields to an object page, or create it. Changing a field needs If-Match."""
        return await write.commit("merge", version=version, **dict(body))

    @route("PUT", "/{page}", "replace", Receipt)
    async def replace(
        write: Annotated[_PageWrite, named], body: bodies.PageBody, version: Version
    ) -> Reply:
        """Overwrite a page. It needs If-Match."""
        return await write.commit("replace", version=version, **dict(body))

    @route("POST", "/{page}/archive", "archive", Receipt)
    async def archive(write: Annotated[_PageWrite, named], version: Version) -> Reply:
        """Retire a page, keeping its history. It needs If-Match."""
        return await write.commit("archive", version=version)

    @route("DELETE", "/{page}", "erase", schemas.Erasure, dependencies=UNCONDITIONAL)
    async def erase(_: Admin, memory: Annotated[AsyncMemory, found], page: Id) -> Reply:
        """Delete the text of every version."""
        return Reply({"erased": await memory.erase(page)})


_add_routes("shared", "/v1/shared/memory", _shared)
_add_routes("user", "/v1/users/{user}/memory", _of_user)
_add_routes("session", "/v1/sessions/{id}/memory", _of_session)


@router.delete(
    "/v1/users/{user}",
    tags=["user memory"],
    response_model=schemas.Erasure,
    dependencies=UNCONDITIONAL,
)
async def erase_user(caller: Admin, user: Id) -> Reply:
    """Erase the user's memory and sessions."""
    caller.acting_for(user)
    engine = caller.engine
    return Reply({"erased": await engine.run(erasing.erase_user(engine.context, user))})
