"""Erased text is in no key or value in Redis, and no process shows it again."""

import uuid

import pytest

from clawvm import StoreUnavailableError
from tests.support.contract import assert_sendable, shown
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    exchange,
    opening,
    play,
    read_page,
    result,
    step,
    user,
    words,
)
from tests.support.memory import (
    contents_of,
    everything_in,
    first_request,
    found,
    keys_holding,
    model_calls,
    model_writes,
)
from tests.support.redis_server import RedisServer
from tests.support.replicas import replica


@pytest.fixture
def secret():
    return f"secret{uuid.uuid4().hex[:10]}"


@pytest.fixture
def other(redis_url, namespace):
    with replica(redis_url, namespace) as vm:
        yield vm


def all_it_shows(session, last_turn):
    prompts = [session.prompt_at(turn).messages for turn in range(1, last_turn + 1)]
    return repr([session.history(), prompts])


def fill_user(vm, name, word):
    """Leave the word everywhere that a user's text can get to."""
    memory = vm.user(name)
    memory.create("rule", f"Say {word}.", type="constraint", structured=word)
    for number in range(110):  # Enough for a snapshot.
        memory.merge("profile", {f"{word}{number}": word})
    for number in range(3):
        session = vm.session(f"{name}-{number}", user=name, budget=3_000)
        history = [
            *opening(),
            assistant(None, call("c", path=word)),
            result("c", f"{word}\n" * 500),
        ]
        history += [m for n in range(8) for m in step(n)] + [user(f"Remember {word}.")]
        play(session, history, 3_000)
        history += model_calls(session, "memory_read", query=word)
        history += model_calls(session, "memory_write", page="notes", content=word)
        session.assemble(history)
        model_writes(session, page="notes", content=word, scope="shared")
        with session.memory.transaction(key=word) as tx:
            tx.append("scratch", word)
        with session.stage("user") as tx:
            tx.append("notes", word)


def test_erasing_a_user_leaves_none_of_their_text_and_touches_nobody_else(
    vm, other, redis_url, namespace, secret
):
    def stored():
        everything = everything_in(redis_url, f"*{namespace}*")
        return {k: v for k, v in everything.items() if not (b":audit:" in k or b":erased" in k)}

    fill_user(vm, "u2", "bystander")
    before = stored()
    fill_user(vm, "u1", secret)
    cached = other.session("u1-0", user="u1")
    assert found(cached, secret) and secret in shown(cached.assemble().messages)
    assert keys_holding(redis_url, secret)

    assert vm.erase_user("u1") is True
    assert not keys_holding(redis_url, secret)
    assert stored() == before
    assert (cached.history(), other.user("u1").list(), found(cached, secret)) == ([], [], [])
    assert secret not in first_request(cached)
    assert vm.erase_user("nobody") is False


def test_erasing_a_session_spares_its_users_memory_and_frees_its_id(vm, other, redis_url, secret):
    session = vm.session("s", user="u1")
    vm.user("u1").create("notes", "Kept.")
    session.memory.create("scratch", secret)
    first_request(session, secret)
    assert (other.erase_session("s"), other.erase_session("s")) == (True, False)
    assert not keys_holding(redis_url, secret)
    assert (session.history(), contents_of(vm.user("u1"))) == ([], {"notes": "Kept."})

    first_request(other.session("s", user="u2"), "Mine now.")
    vm.erase_user("u1")
    assert "Mine now." in shown(vm.session("s", user="u2").history())


@pytest.mark.parametrize("style", ["full", "keeps", "append"])
@pytest.mark.parametrize(
    ("scope", "type_"), [("shared", "constraint"), ("user", "preference"), ("session", "plan")]
)
def test_a_page_shown_and_recalled_on_two_replicas_is_gone_from_both(
    vm, other, redis_url, secret, style, scope, type_
):
    sessions = [each.session("s", user="u1") for each in (vm, other)]
    memory = {"shared": vm.shared, "user": vm.user("u1"), "session": sessions[0].memory}[scope]
    memory.create("code", f"The code is {secret}.", type=type_, structured=secret)
    memory.append("code", f"Again: {secret}.")
    held = []

    def turn(session, new):
        held.extend(new)
        if style == "append":
            session.append(new)
        prompt = session.assemble(None if style == "append" else held)
        if style == "keeps":
            held[:] = prompt.messages
        return prompt

    assert secret in shown(turn(sessions[0], opening()).messages)
    turn(sessions[1], read_page(sessions[0], f"{scope}:code"))
    turn(sessions[0], model_calls(sessions[1], "memory_read", query="code"))
    assert [found(session, secret) for session in sessions] == [["code"], ["code"]]

    assert (memory.erase("code"), memory.erase("code")) == (True, False)
    assert not keys_holding(redis_url, secret)
    for number, session in enumerate(sessions):
        prompt = turn(session, exchange(number))
        assert secret not in shown(prompt.messages) + all_it_shows(session, prompt.turn)
        assert session.recall(secret).status == "no_match"
        assert "[erased]" in shown(session.prompt_at(1).messages)
    assert not keys_holding(redis_url, secret)
    assert memory.get("code") is None
    assert [page.content for page in memory.history("code")] == ["[erased]"] * 2
    assert memory.append("code", "New.").versions == {"code": 3}
    assert memory.get("code").content == "New."


@pytest.mark.parametrize("steps", [0, 12], ids=["resident", "paged out"])
@pytest.mark.parametrize("page", ["m1", "m2", "m3"], ids=["ask", "call", "result"])
def test_a_message_is_erased_with_all_that_was_made_from_it(
    vm, other, redis_url, secret, page, steps
):
    history = agent_history(1 + steps)
    history[int(page[1])] = {
        "m1": user(f"Find {secret}."),
        "m2": assistant(None, call("call_0", path=secret)),
        "m3": result("call_0", f"{secret}\n{words(300)}\n{secret}"),
    }[page]
    session, cached = (each.session("s", budget=2_500) for each in (vm, other))
    play(session, history, 2_500)
    session.append(list(read_page(session, page)))
    assert secret in shown(cached.assemble().messages)
    # A result is found by its call too.
    assert found(cached, secret) == {"m2": ["m2", "m3"]}.get(page, [page])

    assert session.memory.erase(page) is True
    assert not keys_holding(redis_url, secret)
    for each in (cached, session):
        prompt = each.assemble()
        assert_sendable(prompt, 2_500)
        assert secret not in shown(prompt.messages) + all_it_shows(each, prompt.turn)
        assert found(each, secret) == []
    assert "[erased]" in shown([session.history()[int(page[1])]])
    assert session.history()[4 : len(history)] == history[4:]
    assert session.memory.erase(page) is False


@pytest.mark.parametrize("keeps_prompts", [False, True])
def test_an_erased_result_stays_erased_though_the_harness_still_holds_it(
    vm, redis_url, secret, keeps_prompts
):
    session, held = vm.session("s"), agent_history(2)
    held[3] = result("call_0", secret)
    session.assemble(held)
    session.memory.erase("m3")
    for number in range(2):
        held += exchange(number)
        prompt = session.assemble(held)
        assert secret not in shown(prompt.messages)
        held = prompt.messages if keeps_prompts else held
    assert len(session.history()) == 10
    assert not keys_holding(redis_url, secret)


@pytest.mark.parametrize("earlier", ["written", "erased"])
def test_a_memory_page_of_the_same_name_does_not_shield_a_message(vm, redis_url, secret, earlier):
    session = vm.session("s")
    if earlier == "written":
        model_writes(session, page="m1", content=secret)
    else:
        assert session.memory.erase("m1") is False
    first_request(session, secret)
    assert session.memory.erase("m1") is True
    assert not keys_holding(redis_url, secret)


def test_a_full_redis_refuses_writes_and_still_serves_reads_and_erasure():
    with RedisServer() as server, replica(server.url, "n") as vm, server.client() as admin:
        for name in ("u1", "u2"):
            vm.user(name).create("notes", "Likes tea.")
            vm.user(name).create("bulk", "x" * 2_000_000)
            vm.session(name, user=name).assemble(opening())
        used = admin.info()["used_memory"]
        admin.config_set("maxmemory", 1)

        with replica(server.url, "n") as cold:
            session, memory = cold.session("u1", user="u1"), cold.user("u1")
            with pytest.raises(StoreUnavailableError) as full:
                memory.append("notes", "More.")
            assert full.value.code == "STORE_FULL"
            with pytest.raises(StoreUnavailableError), session.stage() as tx:
                tx.append("notes", "More.")
            assert model_writes(session, page="notes", content="More.").startswith("[ClawVM error")
            assert memory.get("notes").content == "Likes tea."
            assert found(session, "tea") == ["notes"]
            assert "Likes tea." in read_page(session, "notes")[1]["content"]
            assert memory.erase("bulk") and session.memory.erase("m1")
            assert cold.erase_session("u1") and cold.erase_user("u2")

        # Only the room of both erased pages makes up for this.
        admin.config_set("maxmemory", used - 3_000_000)
        vm.user("u1").append("notes", "More.")
        assert contents_of(vm.user("u1")) == {"notes": "Likes tea.\nMore."}


def test_erasing_a_call_leaves_its_past_request_within_the_budget(vm):
    session = vm.session("s", budget=3_000)
    session.assemble([user("Go."), assistant(None, call("a")), result("a", words(30_000))])
    session.memory.erase("m2")
    assert session.prompt_at(1).messages[-1] == result("a", "[erased]")
