"""The asyncio client. Each call is documented on its twin in `sync`."""

from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, Self

from clawvm.client.base import Client
from clawvm.client.transaction import Transaction, Writer, collecting
from clawvm.core.events import Rejection
from clawvm.core.pages import ScopeKind
from clawvm.engine import claiming, listing, staging
from clawvm.engine.engine import AsyncEngine
from clawvm.engine.erasure import erasing
from clawvm.engine.memory import MemoryOps
from clawvm.engine.personal.export import export_user
from clawvm.engine.session import SessionOps
from clawvm.memory.page import Page, Receipt
from clawvm.tools.recall import Recall
from clawvm.turn.render.prompt import Prompt


class AsyncMemory(Writer[Coroutine[Any, Any, Receipt]]):
    """`Memory`, with every call awaited. Those on a transaction are not."""

    def __init__(self, engine: AsyncEngine, ops: MemoryOps, /) -> None:
        super().__init__(ops.scope.kind, ops.user, ops.session)
        self._run, self._ops = engine.run, ops
        self._submit = lambda write: engine.run(ops.commit([write]))

    async def get(self, page: str) -> Page | None:
        return await self._run(self._ops.get(page))

    async def list(self) -> builtins.list[Page]:
        return await self._run(self._ops.current())

    async def history(self, page: str) -> builtins.list[Page]:
        return await self._run(self._ops.history(page))

    async def revert(self, page: str, *, to: int, version: int | None = None) -> Receipt:
        return await self._run(self._ops.revert(page, to, version))

    @asynccontextmanager
    async def transaction(self, key: str | None = None) -> AsyncIterator[Transaction]:
        with collecting(self._scope, self._ops, key) as (transaction, writes):
            yield transaction
        transaction.receipt = await self._run(self._ops.commit(writes, key))

    async def erase(self, page: str) -> bool:
        return await self._run(erasing.erase_page(self._ops, page))


class AsyncSession:
    """`Session`, with every call awaited."""

    def __init__(self, engine: AsyncEngine, ops: SessionOps, /) -> None:
        self._run, self._ops = engine.run, ops
        self._engine = engine

    @cached_property
    def memory(self) -> AsyncMemory:
        """The memory that only this session sees."""
        return AsyncMemory(self._engine, self._ops.memory("session"))

    async def assemble(
        self,
        messages: Sequence[Any] | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: Any = None,
        model: str | None = None,
    ) -> Prompt:
        return await self._run(self._ops.assemble(messages, tools, system, model))

    async def append(self, messages: Sequence[Any], *, key: str | None = None) -> None:
        return await self._run(self._ops.append(messages, key))

    async def history(self) -> list[Any]:
        return await self._run(self._ops.history())

    async def prompt_at(self, turn: int) -> Prompt:
        return await self._run(self._ops.prompt_at(turn))

    async def handle_tool_calls(self, reply: Any) -> list[Any]:
        return await self._run(self._ops.handle_tool_calls(reply))

    async def report_usage(self, usage: Any) -> None:
        return await self._run(self._ops.report_usage(usage))

    async def report_error(self, error: Any) -> bool:
        return await self._run(self._ops.report_error(error))

    async def recall(self, query: str, *, limit: int = 10) -> Recall:
        return await self._run(self._ops.recall(query, limit))

    @asynccontextmanager
    async def stage(
        self, scope: ScopeKind = "session", *, key: str | None = None
    ) -> AsyncIterator[Transaction]:
        with collecting(scope, self._ops.memory("session"), key) as (transaction, writes):
            yield transaction
        await self._run(staging.stage(self._ops, scope, writes, key))

    async def compact(self) -> tuple[Rejection, ...]:
        return await self._run(self._ops.compact())

    async def reset(self) -> tuple[Rejection, ...]:
        return await self._run(self._ops.reset())

    async def close(self) -> tuple[Rejection, ...]:
        return await self._run(self._ops.close())


class AsyncClawVM(Client[AsyncEngine, AsyncSession, AsyncMemory]):
    """`ClawVM` for asyncio, which gives `AsyncSession` and `AsyncMemory`.

    Await every call except `session` and `user`. `transaction` and `stage` take `async with`, and
    their writes are not awaited. Large work runs in four threads, so a `counter` or `resolver` must
    be thread-safe.
    """

    _engine_type = AsyncEngine
    _session_type = AsyncSession
    _memory_type = AsyncMemory

    async def users(self) -> list[dict[str, Any]]:
        return await self.engine.run(listing.list_users(self.engine.log, self.engine.namespace))

    async def sessions(self, *, user: str | None = None) -> list[dict[str, Any]]:
        engine = self.engine
        return await engine.run(listing.list_sessions(engine.log, engine.namespace, user))

    async def export_user(self, id: str, *, speakers: Iterable[str] = ()) -> dict[str, Any]:
        return (await self.engine.run(export_user(self.engine.context, id, speakers))).data

    async def claim_session(
        self, id: str, *, user: str, guest: str | None = None, remember: bool | str = False
    ) -> bool:
        context = self.engine.context
        return await self.engine.run(claiming.claim_session(context, id, user, guest, remember))

    async def erase_session(self, id: str) -> bool:
        return await self.engine.run(erasing.erase_session(self.engine.context, id))

    async def erase_user(self, id: str) -> bool:
        return await self.engine.run(erasing.erase_user(self.engine.context, id))

    async def close(self) -> None:
        await self.engine.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
