"""The asyncio client. Each call is documented on its twin in `sync`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from clawvm.client.base import Client
from clawvm.client.session_ops import SessionOps
from clawvm.store.drivers import AsyncDriver
from clawvm.turn.render import Prompt


class AsyncSession:
    """`Session`, with every call awaited."""

    def __init__(self, driver: AsyncDriver, ops: SessionOps) -> None:
        self._run, self._ops = driver.run, ops

    async def assemble(
        self,
        messages: Sequence[Any] | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: Any = None,
    ) -> Prompt:
        return await self._run(self._ops.assemble(messages, tools, system))

    async def append(self, messages: Sequence[Any], *, key: str | None = None) -> None:
        return await self._run(self._ops.append(messages, key))

    async def history(self) -> list[Any]:
        return await self._run(self._ops.history())

    async def prompt_at(self, turn: int) -> Prompt:
        return await self._run(self._ops.prompt_at(turn))

    async def handle_tool_calls(self, reply: Any) -> list[Any]:
        return await self._run(self._ops.handle_tool_calls(reply))

    async def compact(self) -> None:
        return await self._run(self._ops.compact())

    async def reset(self) -> None:
        return await self._run(self._ops.reset())

    async def close(self) -> None:
        return await self._run(self._ops.close())


class AsyncClawVM(Client[AsyncDriver, AsyncSession]):
    """`ClawVM` for asyncio. Calls that only make a handle, such as `session`, are not awaited."""

    _driver_type = AsyncDriver
    _session_type = AsyncSession

    async def close(self) -> None:
        await self._driver.close()
        self._log.link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
