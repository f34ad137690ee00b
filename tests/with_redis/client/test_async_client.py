"""AsyncClawVM gives what ClawVM gives."""

import asyncio

import pytest

from clawvm import AccessDeniedError, AsyncClawVM, BudgetError, InvalidInputError
from tests.support.contract import assert_same_request
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    opening,
    system,
    tool,
    turns_of,
    user,
    words,
)

SCRIPT = [
    *(("assemble", [sent], {"tools": [tool()]}) for sent in turns_of(agent_history(20))),
    ("handle_tool_calls", [assistant(None, call("r", "memory_read", page="m3"))], {}),
    ("compact", [], {}),
    ("append", [[user("And then?")]], {"key": "once"}),
    ("append", [[user("And then?")]], {"key": "once"}),
    ("assemble", [], {}),
    ("reset", [], {}),
    ("append", [[user("A new topic.")]], {}),
    ("assemble", [], {}),
    ("prompt_at", [12], {}),
    ("history", [], {}),
    ("close", [], {}),
]


@pytest.fixture
def run(redis_url, namespace):
    async def with_client(scenario):
        vm = AsyncClawVM(redis_url, namespace=namespace)
        try:
            return await scenario(vm)
        finally:
            await vm.close()

    return lambda scenario: asyncio.run(with_client(scenario))


def comparable(outcome):
    if not hasattr(outcome, "request"):
        return outcome
    return outcome.request, outcome.turn, outcome.tokens, outcome.repack, outcome.cache_break


def test_every_method_gives_the_same_result(vm, run):
    async def scenario(async_vm):
        session = async_vm.session("async", budget=3_000)
        return [await getattr(session, name)(*args, **kwargs) for name, args, kwargs in SCRIPT]

    session = vm.session("sync", budget=3_000)
    expected = [getattr(session, name)(*args, **kwargs) for name, args, kwargs in SCRIPT]

    assert list(map(comparable, run(scenario))) == list(map(comparable, expected))


def test_errors_are_the_same(run):
    async def scenario(vm):
        session = vm.session("s", user="ann", budget=1_000)
        with pytest.raises(InvalidInputError):
            await session.assemble([user(7)])
        with pytest.raises(BudgetError):
            await session.assemble([system(words(2_000)), user("Hello.")])
        with pytest.raises(AccessDeniedError):
            await vm.session("s", user="bob", budget=1_000).history()
        assert (await session.assemble(opening())).turn == 1

    run(scenario)


def test_tasks_racing_on_one_session_make_one_turn(vm, run):
    async def scenario(async_vm):
        session = async_vm.session("s", budget=3_000)
        return [
            await asyncio.gather(*(session.assemble(sent) for _ in range(4)))
            for sent in turns_of(agent_history(15))
        ]

    for turn, prompts in enumerate(run(scenario), start=1):
        for prompt in prompts:
            assert prompt.turn == turn
            assert_same_request(prompt, vm.session("s", budget=3_000).prompt_at(turn))


@pytest.mark.parametrize("ticks", range(1, 12, 2))
def test_a_cancelled_turn_can_be_retried(run, ticks):
    async def scenario(vm):
        session = vm.session("s", budget=3_000)
        await session.assemble(opening())
        task = asyncio.create_task(session.assemble(agent_history(15)))
        for _ in range(ticks):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

        assert (await session.assemble(agent_history(15))).turn == 2
        assert await session.history() == agent_history(15)

    run(scenario)
