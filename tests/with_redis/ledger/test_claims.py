"""A guest's session passes to the user who logs in."""

import asyncio

import pytest

from clawvm import AccessDeniedError, AsyncClawVM, ClawVM, InvalidInputError
from clawvm.core.actors import acting_as
from tests.support.command import Command
from tests.support.contract import shown
from tests.support.histories import assistant, call, user
from tests.support.ledger import who
from tests.support.memory import everything_in

ASKED = [user("Do you ship zebras?")]
MORE = [*ASKED, assistant("We do."), user("I have logged in.")]


@pytest.fixture
def other(redis_url, namespace):
    with ClawVM(redis_url, namespace) as other:
        yield other


@pytest.mark.parametrize("guest", [None, "guest-7"])
def test_it_goes_on_as_the_users_and_cached_replicas_follow(vm, other, redis_url, namespace, guest):
    vm.user("ann").create("name", "She is called Ann.")
    vm.user("guest-7").create("name", "Nameless visitor.")
    stale = other.session("s", user=guest)
    stale.assemble(ASKED)
    with acting_as("login"):
        assert vm.claim_session("s", user="ann", guest=guest) is True
    assert vm.claim_session("s", user="ann", guest=guest) is False

    with pytest.raises(AccessDeniedError), stale.stage() as writes:
        writes.append("late", "From the guest's tab.")
    prompt = other.session("s", user="ann").assemble(MORE)
    assert (prompt.turn, prompt.faults) == (2, ())
    assert "called Ann" in shown(prompt.messages) and "Nameless" not in shown(prompt.messages)
    assert "called Ann" not in shown(vm.session("s", user="ann").prompt_at(1).messages)

    command = Command(redis_url, namespace)
    assert [row["user"] for row in command.json("sessions")] == ["ann"]
    assert command.json("verify")["problems"] == []
    assert who(vm, user=guest or "ann", session="s") == [("claim", "login")]
    vm.erase_user("guest-7")
    assert vm.session("s", user="ann").history() == MORE
    vm.erase_user("ann")
    assert command.json("sessions") == []


def test_it_is_claimed_once_and_only_from_the_guest_that_is_named(store):
    vm = store.vm
    vm.session("s", user="guest-7").append(ASKED)
    store.archive()
    for guest in (None, "guest-8"):
        with pytest.raises(AccessDeniedError):
            vm.claim_session("s", user="bob", guest=guest)
    assert store.archived() == {"s"}
    assert store.clawvm.json("claim", "s", "--user", "ann", "--guest", "guest-7")["claimed"]
    store.archive()
    for guest in ("guest-7", "ann"):
        with pytest.raises(AccessDeniedError, match="has been claimed"):
            vm.claim_session("s", user="bob", guest=guest)
    with pytest.raises(InvalidInputError, match="no session 'typo'"):
        vm.claim_session("typo", user="ann")
    assert vm.erase_user("ann")
    assert "zebra" not in store.archived_text() + repr(everything_in(store.url))


def test_staged_writes_are_committed_and_sub_sessions_follow(vm, redis_url, namespace):
    session = vm.session("s", user="guest-7")
    for scope in ("session", "user"):
        with session.stage(scope) as writes:
            writes.append("basket", "Two zebras.")
    vm.engine.run(vm.engine.session("s/helper", user="guest-7", parent="s").append(ASKED, None))
    vm.session("s/unrelated", user="guest-7").append(ASKED)

    async def claim():
        async with AsyncClawVM(redis_url, namespace) as client:
            return await client.claim_session("s", user="ann", guest="guest-7")

    assert asyncio.run(claim())
    assert vm.session("s", user="ann").memory.get("basket").content == "Two zebras."
    assert vm.user("guest-7").get("basket").content == "Two zebras."
    owners = {r["session"]: r["user"] for r in Command(redis_url, namespace).json("sessions")}
    assert owners == {"s": "ann", "s/helper": "ann", "s/unrelated": "guest-7"}


def test_it_is_remembered_by_the_user_and_no_longer_by_the_guest(vm, other, redis_url, namespace):
    def finds(name, owner, query):
        return other.session(name, user=owner, remember=True).recall(query).status == "ok"

    vm.session("userless").append([user("I keep llamas.")])
    guests = {name: vm.session(name, user="guest-7", remember=True) for name in ("s", "left")}
    guests["s"].assemble(ASKED)
    guests["left"].assemble([user("I ride camels.")])
    for name, source, word in (("left", "s", "zebras"), ("s", "left", "camels")):
        read = assistant(None, call("r", "memory_read", page=f"m1@{source}"))
        assert word in guests[name].handle_tool_calls(read)[0]["content"]
    assert finds("new", "guest-7", "zebras")

    vm.claim_session("s", user="ann", guest="guest-7")
    vm.claim_session("userless", user="ann", remember=True)
    assert finds("new", "ann", "zebras") and finds("new", "ann", "llamas")
    assert not finds("new", "guest-7", "zebras") and not finds("new", "ann", "camels")
    assert Command(redis_url, namespace).json("verify")["problems"] == []
    assert "camels" not in repr(everything_in(redis_url, f"*{namespace}:session:s:*"))
    vm.erase_user("ann")
    assert "zebras" not in repr(everything_in(redis_url, f"*{namespace}*"))
