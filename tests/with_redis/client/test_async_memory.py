"""The async client's memory does what the sync client's does."""

import asyncio

import pytest

from clawvm import AsyncClawVM, ConflictError
from tests.support.contract import shown
from tests.support.histories import assistant, call, opening
from tests.support.memory import contents_of


def test_every_memory_call_has_an_async_twin(vm, redis_url, namespace):
    async def main():
        async with AsyncClawVM(redis_url, namespace) as twin:
            memory, session = twin.user("u1"), twin.session("s", user="u1")
            await twin.shared.create("rule", "Ask first.", type="constraint")
            await memory.merge("profile", {"city": "Oslo"})
            for _ in range(2):
                async with memory.transaction(key="k") as tx:
                    tx.append("notes", "Likes tea.")
                assert tx.receipt.versions == {"notes": 1}
            with pytest.raises(ConflictError):
                await memory.replace("notes", "x", version=9)
            await memory.replace("notes", "Likes coffee.", version=1)
            await memory.archive("profile", version=1)
            async with session.stage("user") as tx:
                tx.append("notes", "Moved house.")
            write = call("w", "memory_write", page="notes", content="Has a cat.")
            await session.handle_tool_calls(assistant(None, write))

            request = shown((await session.assemble(opening())).messages)
            assert "Ask first." in request and "Likes coffee.\nHas a cat.\nMoved house." in request
            assert await memory.list() == [await memory.get("notes")] == vm.user("u1").list()
            assert await memory.history("notes") == vm.user("u1").history("notes")
            assert await session.recall("coffee") == vm.session("s", user="u1").recall("coffee")
            assert await twin.shared.erase("rule") and await twin.erase_session("s")
            assert await twin.erase_user("u1")

    asyncio.run(main())
    assert vm.shared.list() == vm.user("u1").list() == vm.session("s").history() == []


def test_tasks_that_share_a_client_lose_no_write(vm, redis_url, namespace):
    async def work(memory, number):
        await memory.append("log", str(number))
        while True:
            page = await memory.get("count")
            try:
                return await memory.replace("count", page.content + "+", version=page.version)
            except ConflictError:
                continue

    async def main():
        async with AsyncClawVM(redis_url, namespace) as twin:
            await twin.shared.create("count", "")
            await asyncio.gather(*(work(twin.shared, number) for number in range(25)))

    asyncio.run(main())
    pages = contents_of(vm.shared)
    assert (pages["count"], sorted(map(int, pages["log"].split()))) == ("+" * 25, list(range(25)))
