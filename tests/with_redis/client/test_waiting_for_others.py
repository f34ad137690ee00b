"""One session's long decision holds up no other session. A gated counter makes a decision long."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clawvm import AsyncClawVM, ClawVM

SECONDS = 30
SLOW = "SLOW"
LARGE = f"{SLOW} " + "word " * 40_000


class Gate:
    """A counter that stops at the text `SLOW` until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, text):
        if SLOW in text:
            self.reached.set()
            assert self.opened.wait(SECONDS), "nothing else ran while this turn was counting"
        return len(text) // 100


def ask(text):
    return [{"role": "user", "content": text}]


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.opened.set()


@pytest.fixture
def gated(redis_url, namespace, gate):
    with ClawVM(redis_url, namespace, counter=gate) as vm:
        yield vm


def test_threads_read_and_write_the_scopes_that_a_long_decision_reads(gated, gate):
    gated.user("ann").create("tea", "Ann drinks rooibos.")
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(gated.session("slow", user="ann").assemble, ask(SLOW))
        assert gate.reached.wait(SECONDS)
        gated.shared.create("rule", "Never deploy on Friday.", type="constraint")
        gated.user("ann").append("tea", "With milk.")
        sent = str(gated.session("quick", user="ann").assemble(ask("Hi")).messages)
        assert "Friday" in sent
        assert "With milk." in sent
        gate.opened.set()
        assert "rooibos" in str(slow.result().messages)


def test_a_turn_sees_an_earlier_write_that_another_turn_read_while_it_decided(vm, gated, gate):
    session = gated.session("slow")
    session.assemble(ask("Hi"))
    vm.shared.create("rule", "Never deploy on Friday.", type="constraint")
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(session.assemble, ask(SLOW))
        assert gate.reached.wait(SECONDS)
        gated.session("quick").assemble(ask("Hi"))
        gate.opened.set()
        assert "Friday" in str(slow.result().messages)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_can_use_a_session_that_a_thread_of_its_parent_had_locked(gated, gate):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(gated.session("s").assemble, ask(SLOW))
        assert gate.reached.wait(SECONDS)
        if (child := os.fork()) == 0:
            try:
                os._exit(gated.session("s").assemble(ask("Hi")).turn - 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        gate.opened.set()
        assert slow.result().turn == 2


@pytest.mark.parametrize("call", ["assemble", "append"])
def test_the_event_loop_goes_on_during_a_large_input(redis_url, namespace, gate, call):
    async def main():
        async with AsyncClawVM(redis_url, namespace, counter=gate) as vm:
            large = asyncio.create_task(getattr(vm.session("large", user="ann"), call)(ask(LARGE)))
            assert await asyncio.to_thread(gate.reached.wait, SECONDS)
            await vm.shared.create("note", "The office is shut.")
            assert (await vm.session("small", user="ann").assemble(ask("Hi"))).turn == 1
            gate.opened.set()
            await large
            assert await vm.session("large", user="ann").history() == ask(LARGE)

    asyncio.run(main())


def test_small_turns_stay_on_the_event_loop_and_repacks_leave_it(redis_url, namespace):
    threads = set()

    def count(text):
        threads.add(threading.current_thread())
        return len(text.split())

    async def main():
        async with AsyncClawVM(redis_url, namespace, counter=count) as vm:
            session, history = vm.session("s", budget=2_000), ask("Go.")
            while (await session.assemble(history)).repack != "overflow":
                assert threads == {threading.current_thread()}
                history += [{"role": "assistant", "content": "Done. " * 100}, *ask("More.")]
            assert threads != {threading.current_thread()}

    asyncio.run(main())


def test_cancelled_turns_end_at_once_store_nothing_and_keep_no_lock(redis_url, namespace, gate):
    async def main():
        async with AsyncClawVM(redis_url, namespace, counter=gate) as vm:
            running = asyncio.create_task(vm.session("s").assemble(ask(LARGE)))
            assert await asyncio.to_thread(gate.reached.wait, SECONDS)
            waiting = asyncio.create_task(vm.session("s").assemble(ask("Wait.")))
            await vm.session("other").assemble(ask("Hi"))
            for task in (waiting, running):
                assert task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task
            gate.opened.set()
            assert (await vm.session("s").assemble(ask("Hi"))).turn == 1

    asyncio.run(main())


def test_a_busy_event_loop_is_not_taken_for_an_absent_redis(redis_url, namespace):
    async def main():
        async with AsyncClawVM(redis_url, namespace, timeout=0.2) as vm:
            reading = asyncio.create_task(vm.shared.list())
            for _ in range(12):
                await asyncio.sleep(0)
                time.sleep(0.11)
            assert await reading == []

    asyncio.run(main())
