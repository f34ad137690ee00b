"""Clients on real Sentinel and Cluster set-ups."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from clawvm import AsyncClawVM, ClawVM, ConflictError, StoreUnavailableError
from tests.support.contract import assert_contract, shown
from tests.support.fixtures.topologies import *  # noqa: F403
from tests.support.fixtures.topologies import PASSWORD, TIMEOUT, only
from tests.support.histories import agent_history, exchange, opening, play
from tests.support.memory import contents_of, found
from tests.support.redis_server import RedisServer
from tests.support.topologies import Cluster
from tests.support.waiting import wait_until


def test_turns_memory_and_erasure(store, vm, other):
    history = agent_history(12)
    prompts = play(vm.session("s", user="u1", budget=2_500), history, 2_500)
    vm.user("u1").create("notes", "Likes tea.")
    session = other.session("s", user="u1")
    assert session.history() == history
    assert session.prompt_at(5).request == prompts[4].request
    assert found(session, "tea") == ["notes"]
    other.user("u1").replace("notes", "Likes coffee.", version=1)
    with pytest.raises(ConflictError):
        vm.user("u1").replace("notes", "Likes milk.", version=1)
    for number in range(12):
        vm.session(f"s{number}", user="u1").append(opening())
    with vm.session("s0", user="u1").stage("user") as tx:
        tx.append("card", "Number 4111-1111.")
    other.user("u1").erase("card")
    for node in store.primaries():
        assert "4111-1111" not in repr(
            [node.command("HVALS", k) for k in node.command("KEYS", "*:text")]
        )
    assert other.erase_user("u1")
    pattern = f"*{vm.engine.namespace}*"
    left = [str(key) for node in store.primaries() for key in node.command("KEYS", pattern)]
    assert [key for key in left if ":audit:" not in key and ":erased" not in key] == []


def test_a_call_outlasts_a_failover(store, vm, other, key):
    session = vm.session("s", user="u1")
    first = session.assemble(opening())
    vm.user("u1").append("notes", "Before.")
    store.primary(key("user", "u1")).kill()
    assert contents_of(vm.user("u1")) == {"notes": "Before."}
    store.heal()
    assert vm.user("u1").append("notes", "After.").versions == {"notes": 2}
    assert session.assemble(opening() + exchange(1)).turn == 2
    assert other.session("s", user="u1").prompt_at(1).request == first.request


def test_async_writes_in_flight_at_a_failover_land_once(store, url, namespace, other, key):
    async def writer(vm, name):
        for number in range(10):
            await vm.shared.append("notes", f"{name}{number}")

    async def scenario():
        async with AsyncClawVM(url, namespace, timeout=TIMEOUT) as vm:
            session = vm.session("s", user="u1", budget=2_500)
            await session.assemble(opening())
            writers = asyncio.gather(*(writer(vm, name) for name in "abcd"))
            while not await vm.shared.get("notes"):
                pass
            old = store.primary(key("shared"))
            old.kill()
            await asyncio.to_thread(store.wait_for_successor, old, key("shared"))
            await asyncio.to_thread(store.heal)
            await writers
            assert_contract(await session.assemble(agent_history(12)), agent_history(12), 2_500)

    asyncio.run(scenario())
    lines = other.shared.get("notes").content.split()
    assert sorted(lines) == [f"{name}{number}" for name in "abcd" for number in range(10)]


def test_a_write_that_no_replica_confirms_is_an_error_also_when_repeated(
    store, url, namespace, vm, key
):
    def write(client):
        with client.shared.transaction(key="k") as tx:
            tx.append("notes", "Two.")

    vm.shared.append("notes", "One.")
    store.replicas_of(store.primary(key("shared")))[0].kill()
    for _ in range(2):
        with ClawVM(url, namespace, timeout=1) as hasty:
            with pytest.raises(StoreUnavailableError) as refused:
                write(hasty)
            assert PASSWORD not in str(refused.value)
    assert vm.shared.get("notes")
    store.heal()
    write(vm)
    assert contents_of(vm.shared) == {"notes": "One.\nTwo."}


def test_an_unconfirmed_write_is_reported_though_later_tries_fail_otherwise():
    with (
        RedisServer() as server,
        server.client() as admin,
        ThreadPoolExecutor(1) as pool,
        ClawVM(f"{server.url}?wait_replicas=1", timeout=TIMEOUT) as vm,
    ):

        def waits():
            return admin.info("commandstats").get("cmdstat_wait", {"calls": 0})["calls"]

        writing = pool.submit(vm.shared.append, "notes", "One.")
        wait_until(lambda: waits() > 2, "the write has been tried again")
        server.kill()
        assert writing.exception().code == "STORE_UNCONFIRMED"


def test_an_erasure_that_no_replica_confirms_is_an_error_also_when_repeated(
    store, url, namespace, vm, key
):
    names, home = (f"s{number}" for number in range(1_000)), store.primary(key("user", "u1"))
    apart = (name for name in names if store.primary(key("session", name)) is not home)
    name = next(apart) if isinstance(store, Cluster) else "s"
    vm.session(name, user="u1").append(opening())
    store.replicas_of(store.primary(key("session", name)))[0].kill()
    with ClawVM(url, namespace, timeout=2) as hasty:
        for _ in range(2):
            with pytest.raises(StoreUnavailableError):
                hasty.erase_user("u1")
    store.heal()
    vm.erase_user("u1")
    assert vm.session(name, user="u1").history() == []


def test_a_client_notices_writes_that_a_failover_lost(store, namespace, vm, key):
    vm.shared.append("notes", "Kept.")
    with ClawVM(store.url, namespace, timeout=TIMEOUT) as unguarded:
        old = store.primary(key("shared"))
        with store.cut_off(old):
            unguarded.shared.append("notes", "Lost.")
            old.kill()
        store.wait_for_successor(old, key("shared"))
        store.heal()
        vm.shared.append("notes", "Since.")
        assert contents_of(unguarded.shared) == {"notes": "Kept.\nSince."}


@only("cluster")
def test_a_turn_is_not_acknowledged_while_another_shard_may_lose_what_it_shows(
    store, url, namespace, key
):
    old = store.primary(key("shared"))
    name = next(n for n in map(str, range(99)) if store.primary(key("session", n)) is not old)
    failovers = []

    def count(text):
        """The turn counts the rule after reading it, and before asking for its replicas."""
        if "Never lasts." in text and not failovers:
            failovers.append(old)
            old.kill()
            cut.close()
            store.wait_for_successor(old, key("shared"))
            store.heal()
        return len(text) // 3

    with ClawVM(url, namespace, timeout=TIMEOUT, counter=count) as vm:
        session = vm.session(name)
        session.assemble(opening())
        with ClawVM(store.url, namespace) as unguarded, ExitStack() as cut:
            cut.enter_context(store.cut_off(old))
            unguarded.shared.create("rule", "Never lasts.", type="constraint")
            with pytest.raises(StoreUnavailableError, match="failover lost") as lost:
                session.assemble(opening())
        assert lost.value.code == "STORE_UNCONFIRMED"
        prompt = session.assemble(opening())
        assert "Never lasts." not in shown(prompt.messages)
        assert session.prompt_at(prompt.turn) == prompt


def test_a_turn_sees_a_write_to_another_shard(store, vm, other, key):
    def apart(kind, *taken):
        names = (f"{kind}{number}" for number in range(1_000))
        nodes = {store.primary(each) for each in taken} if isinstance(store, Cluster) else ()
        return next(name for name in names if store.primary(key(kind, name)) not in nodes)

    user = apart("user", key("shared"))
    session = vm.session(apart("session", key("shared"), key("user", user)), user=user)
    history = opening()
    session.assemble(history)
    for number, memory in enumerate([other.shared, other.user(user)] * 2):
        memory.create(f"rule-{number}", f"Obey rule {number}.", type="constraint")
        # With new messages, and with the same input as last time.
        history += exchange(number) if number < 2 else []
        assert f"Obey rule {number}." in shown(session.assemble(history).messages)
    with session.stage("user") as tx:
        tx.append("notes", "Staged.")
    assert "Staged." in shown(session.assemble(history).messages)
    assert other.user(user).get("notes").content == "Staged."


def test_the_first_address_may_be_down(store, namespace, vm):
    vm.shared.create("notes", "Here.")
    first = (store.sentinels or store.nodes)[0]
    first.kill()
    with ClawVM(store.url, namespace, timeout=TIMEOUT) as new:
        assert new.shared.append("notes", "Still.").versions == {"notes": 2}


@only("sentinel")
def test_a_client_leaves_a_primary_that_was_demoted_while_it_ran(store, vm, other):
    vm.shared.append("notes", "Before.")
    old = store.primary()
    store.sentinels[0].command("SENTINEL", "FAILOVER", store.NAME)
    store.wait_for_successor(old)
    store.heal()
    other.shared.append("notes", "After.")
    assert vm.shared.append("notes", "Last.").versions == {"notes": 3}


@only("cluster")
def test_calls_follow_a_slot_that_moves(store, vm, other, key):
    session, log = vm.session("s", budget=2_500), key("session", "s")
    first = session.assemble(opening())
    source = store.primary(log)
    with ThreadPoolExecutor() as pool:
        with store.moving_slot(log) as move:
            source.command("CONFIG", "RESETSTAT")
            move(2)
            turn = pool.submit(session.assemble, agent_history(3))
            wait_until(
                lambda: {"errorstat_ASK", "errorstat_TRYAGAIN"} & source.info().keys(),
                "the turn meets the move",
            )
        assert turn.result().turn == 2
    assert store.primary(log) is not source
    assert other.session("s").prompt_at(1).request == first.request
    store.move_slot(log)
    assert other.session("s").history() == agent_history(3)
