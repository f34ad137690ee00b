"""Async calls that are cancelled midway, on a client that several users share."""

import asyncio
import random
from collections import Counter

from clawvm import AsyncClawVM
from tests.support.command import Command
from tests.support.contract import shown
from tests.support.histories import system, user
from tests.support.memory import contents_of

USERS = ("ada", "bob", "cyd", "dee")
CANCELLATIONS = 1_000


def assert_only_of(name, text):
    assert [each for each in USERS if f"<{each}" in text] == [name]


async def write(vm, name, mark):
    async with vm.user(name).transaction() as tx:
        tx.append("left", mark)
        tx.append("right", mark)


async def read(vm, name, mark):
    assert_only_of(name, (await vm.user(name).get("secret")).content)


async def take_turn(vm, name, mark):
    prompt = await vm.session(mark, user=name).assemble([system(), user(mark)])
    assert_only_of(name, shown(prompt.messages))


def test_nobody_gets_anothers_data_and_each_write_is_whole_or_absent(vm, redis_url, namespace):
    cancelled, answered = {}, {}

    async def caller(shared, name, seed):
        chance = random.Random(seed)
        while len(cancelled) < CANCELLATIONS:
            call = chance.choices([write, read, take_turn], [5, 5, 1])[0]
            mark = f"<{name} {chance.getrandbits(48)}>"
            task = asyncio.create_task(call(shared, name, mark))
            for _ in range(chance.choice([1, 1, 1, 2, 2, 3, 4, 6, 12])):
                await asyncio.sleep(0)
            asked = chance.random() < 0.8 and task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() == asked
            if not task.cancelled():
                task.result()
            (cancelled if task.cancelled() else answered)[mark] = call

    async def scenario():
        async with AsyncClawVM(redis_url, namespace, timeout=60) as shared:
            await asyncio.gather(*(caller(shared, name, n) for n, name in enumerate(USERS * 2)))
            return {
                name: {page.id: page.content for page in await shared.user(name).list()}
                for name in USERS
            }

    for name in USERS:
        vm.user(name).create("secret", f"<{name}>")
    cached = asyncio.run(scenario())

    stored = Counter()
    for name in USERS:
        pages = contents_of(vm.user(name))
        assert pages == cached[name]
        assert pages["left"] == pages["right"]
        assert_only_of(name, repr(pages))
        stored.update(pages["left"].splitlines())
    assert set(stored.values()) == {1}
    assert set(answered.values()) == {write, read, take_turn}
    assert all(mark in stored for mark, call in answered.items() if call is write)
    # Some were cancelled before Redis had them, and some after.
    assert {mark in stored for mark, call in cancelled.items() if call is write} == {True, False}
    assert Command(redis_url, namespace).json("verify")["ok"]
