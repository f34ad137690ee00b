"""The routes of memory: the same set for the shared scope, each user's and each session's."""

# Annotations are evaluated here: FastAPI cannot look up a function's local names later.

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Request

from clawvm.client.aio import AsyncMemory
from clawvm.core.errors import InvalidInputError
from clawvm.engine.memory import MemoryOps
from clawvm.memory.page import Receipt
from clawvm.server import bodies, schemas
from clawvm.server.access import Admin, Agent, Reader
from clawvm.server.large_bodies import BodyRoute
from clawvm.server.paging import Window
from clawvm.server.parameters import UNCONDITIONAL, Id, Key, Owner, Version
from clawvm.server.replies import Reply
from clawvm.server.session_routes import session_ops

_Endpoint = Callable[..., Awaitable[Reply]]

router = APIRouter(route_class=BodyRoute)


async def _shared(caller: Reader, request: Request) -> MemoryOps:
    if request.method != "GET":
        caller.require_shared_writes()
    return caller.engine.shared_memory()


async def _of_user(caller: Reader, user: Id) -> MemoryOps:
    caller.acting_for(user)
    return caller.engine.user_memory(user)


async def _of_session(caller: Reader, id: Id, user: Owner = None) -> MemoryOps:
    return session_ops(caller, id, user).memory("session")


class _PageWrite(NamedTuple):
    """What every write to one page names."""

    memory: AsyncMemory
    page: str
    key: str | None

    async def commit(self, op: str, status: int = 200, **arguments: Any) -> Reply:
        async with self.memory.transaction(self.key) as transaction:
            getattr(transaction, op)(self.page, **arguments)
        assert transaction.receipt
        return _written(transaction.receipt, self.page, status)


def _written(receipt: Receipt, page: str, status: int = 200) -> Reply:
    return Reply(receipt, status, {"ETag": f'"{receipt.versions[page]}"'})


def _add_routes(scope: str, prefix: str, find: Callable[..., Awaitable[MemoryOps]]) -> None:
    operations = Depends(find)

    async def as_memory(caller: Reader, ops: Annotated[MemoryOps, operations]) -> AsyncMemory:
        return AsyncMemory(caller.engine, ops)

    found = Depends(as_memory)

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

    @route("POST", "/{page}/revert", "revert", Receipt)
    async def revert(
        caller: Agent,
        ops: Annotated[MemoryOps, operations],
        page: Id,
        body: bodies.RevertBody,
        version: Version,
        key: Key,
    ) -> Reply:
        """Write an earlier version again, even of an archived page. If-Match is optional."""
        return _written(await caller.engine.run(ops.revert(page, body.to, version, key)), page)

    @route("DELETE", "/{page}", "erase", schemas.Erasure, dependencies=UNCONDITIONAL)
    async def erase(_: Admin, memory: Annotated[AsyncMemory, found], page: Id) -> Reply:
        """Delete the text of every version."""
        return Reply({"erased": await memory.erase(page)})


_add_routes("shared", "/v1/shared/memory", _shared)
_add_routes("user", "/v1/users/{user}/memory", _of_user)
_add_routes("session", "/v1/sessions/{id}/memory", _of_session)
