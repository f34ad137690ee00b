"""An erasure reaches the copies: on abandoned branches, in the model's calls and in stages."""

import itertools
import uuid

import pytest

from clawvm import StoreUnavailableError
from tests.support.command import Command
from tests.support.dialects import DIALECTS
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import assistant, call, exchange, opening, read_page, result, user
from tests.support.memory import contents_of, found, keys_holding, model_calls
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.replicas import replica

each_format = pytest.mark.parametrize("format", DIALECTS)


@pytest.fixture
def secret():
    return f"secret{uuid.uuid4().hex[:10]}"


def writing(session, format="openai", **arguments):
    """A reply that calls `memory_write` and another tool, with both results."""
    dialect = DIALECTS[format]
    calls = call("w", "memory_write", **arguments), call("r", path="kept.txt")
    reply = dialect.write([assistant("Noted.", *calls)])
    answers = session.handle_tool_calls(reply if format == "responses" else reply[0])
    return [*reply, *dialect.write([*dialect.read(answers), result("r", "Kept.")])]


@each_format
@pytest.mark.parametrize("page", ["m3", "m8", "m13"], ids=["oldest", "abandoned", "current"])
def test_a_message_goes_with_its_copies_on_every_branch(vm, redis_url, secret, format, page):
    session, write = vm.session("s", format=format), DIALECTS[format].write
    rest = [assistant("Which?"), user(f"It is {secret}"), assistant("Thanks."), user("Go on.")]
    for first in ("Pay my bil.", "Pay my bill.", "Pay my bills."):
        session.assemble(write([user(first), *rest]))
    assert session.memory.erase(page)
    assert not keys_holding(redis_url, secret)
    past = repr(session.prompt_at(1).messages)
    assert "Pay my bil." in past and "Go on." in past and secret not in past


def test_the_same_words_said_twice_are_two_messages(vm):
    session = vm.session("s")
    rest = [assistant("A?"), user("Yes."), assistant("B?"), user("Yes.")]
    for first in ("One.", "Two."):
        session.assemble([user(first), *rest])
    session.memory.erase("m8")
    assert [each["content"] for each in session.history()[2::2]] == ["[erased]", "Yes."]


def test_an_earlier_wording_goes_and_a_similar_message_stays(vm, redis_url, secret):
    session = vm.session("s")
    for card in ("crad", "card"):
        asks = f"My {card} number is {secret}.", "My card number is not known."
        session.assemble([user(asks[0]), assistant("Well."), user(asks[1])])
    session.memory.erase("m4")
    assert not keys_holding(redis_url, secret)
    assert "not known" in repr(session.prompt_at(1).messages)


@pytest.mark.parametrize("page", ["m2", "m4"], ids=["first part", "whole"])
def test_a_reply_that_grew_goes_with_all_its_versions(vm, redis_url, secret, page):
    session = vm.session("s", format="responses")
    session.append([user("Go.")])
    for text in (secret, "and a good deal more than that", "and then the end of it"):
        session.append([{"role": "assistant", "content": text}])
    assert found(session, secret) == ["m4"]
    session.memory.erase(page)
    assert not keys_holding(redis_url, secret)


@each_format
@pytest.mark.parametrize("scope", ["session", "user", "shared"])
@pytest.mark.parametrize("sends", ["the original", "the last request"])
def test_a_page_goes_from_the_calls_that_wrote_it(vm, redis_url, secret, format, scope, sends):
    dialect = DIALECTS[format]
    session = vm.session("s", user="u1", format=format, shared_writes=True)
    held = dialect.write([user("Remember it.")])
    held += writing(session, format, page="card", content=secret, scope=scope)
    held += writing(session, format, page="other", content="Spared.", scope=scope)
    session.assemble(held)
    {"session": session.memory, "user": vm.user("u1"), "shared": vm.shared}[scope].erase("card")
    assert not keys_holding(redis_url, secret)
    if sends == "the last request":
        held = session.assemble().messages
    for number in range(2):
        held += dialect.write(exchange(number))
        prompt = session.assemble(held)
        dialect.assert_sendable(prompt, 32_000)
        assert secret not in repr(prompt.messages) and not keys_holding(redis_url, secret)
    reply = repr(dialect.read(session.history())[1])
    assert all(kept in reply for kept in ("Noted.", "kept.txt", "card", "[erased]"))
    assert "Spared." in repr(session.history())
    assert found(session, "Noted") and set(found(session, "Noted")) <= {"m2", "m5"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"page": "card"},
        {"page": "user:card"},
        {"page": "card", "op": "replace"},
        {"page": "card", "scope": "shared"},
        {"page": "card", "op": "add"},
        {"name": "card"},
    ],
    ids=["adds nothing", "by label", "conflict", "denied", "unknown op", "misnamed"],
)
def test_a_page_goes_from_calls_that_changed_nothing(vm, redis_url, secret, arguments):
    vm.user("u1").create("card", secret)
    for name in ("a", "b"):
        session = vm.session(name, user="u1")
        session.assemble([*opening(), *writing(session, content=secret, **arguments)])
    session.assemble([user("Start again.")])
    assert vm.user("u1").get("card").version == 1
    vm.user("u1").erase("card")
    assert not keys_holding(redis_url, secret)


@each_format
def test_a_call_that_is_stored_only_after_the_erasure_loses_its_text(vm, redis_url, secret, format):
    session, dialect = vm.session("s", user="u1", format=format), DIALECTS[format]
    held = dialect.write([user("Remember it.")])
    session.assemble(held)
    held += writing(session, format, page="card", content=secret)
    vm.user("u1").erase("card")
    held += writing(session, format, page="card", content="Written afterwards.")
    for number in range(2):
        prompt = session.assemble(held)
        dialect.assert_sendable(prompt, 32_000)
        assert session.prompt_at(prompt.turn).messages == prompt.messages
        assert secret not in repr(prompt.messages) and not keys_holding(redis_url, secret)
        held += dialect.write(exchange(number))
    assert "Written afterwards." in repr(session.history())


@pytest.mark.parametrize("op", ["append", "replace"], ids=["saved", "rejected"])
def test_an_edit_does_not_store_an_erased_call_again(vm, redis_url, secret, op):
    session = vm.session("s", user="u1")
    rest = writing(session, page="card", content=secret, op=op)
    session.assemble([user("Remember it."), *rest])
    vm.user("u1").erase("card")
    for first in ("Remember this.", "Remember that."):
        assert secret not in repr(session.assemble([user(first), *rest]).messages)
        assert not keys_holding(redis_url, secret)


def test_a_page_of_the_same_name_elsewhere_keeps_its_calls(vm):
    sessions = [vm.session("mine", user="u1"), vm.session("theirs", user="u2")]
    sessions[0].memory.create("notes", "Scratch.")
    for session in sessions:
        session.assemble([*opening(), *writing(session, page="notes", content="Spared.")])
    vm.user("u1").erase("notes")
    vm.shared.erase("notes")
    assert all("Spared." in repr(session.history()) for session in sessions)


def test_a_paged_out_call_goes_with_its_excerpts(vm, redis_url, namespace, secret):
    session = vm.session("s", user="u1", budget=2_000)
    held = [*opening(), *writing(session, page="card", content=f"ID_{secret} " * 400)]
    for number in range(8):
        held += exchange(number)
        last = session.assemble(held).turn
    vm.user("u1").erase("card")
    assert not keys_holding(redis_url, secret)
    assert secret not in repr([session.prompt_at(turn) for turn in range(1, last + 1)])
    Command(redis_url, namespace)("verify")


@pytest.mark.parametrize("scope", ["session", "user", "shared"])
def test_a_page_goes_at_once_from_every_stage(vm, redis_url, secret, scope):
    session = vm.session("s", user="u1")
    memory = {"session": session.memory, "user": vm.user("u1"), "shared": vm.shared}[scope]
    with session.stage(scope, key="k") as tx:
        tx.append("other", "With it.")
        tx.create("card", {"number": secret}, structured=secret)
    with session.stage(scope) as tx:
        tx.append("other", "Apart.")
    memory.erase("card")
    assert not keys_holding(redis_url, secret)
    assert [each.code for each in session.assemble(opening()).rejected] == ["ERASED"]
    assert contents_of(memory) == {"other": "Apart."}


@pytest.mark.parametrize("page", ["user:card", "m1"])
def test_a_full_redis_erases_calls_stages_and_the_reads_that_it_served(secret, page):
    with RedisServer() as server, replica(server.url, "n") as vm, server.client() as admin:
        session = vm.session("s", user="u1")
        held = [user(secret if page == "m1" else "Go.")]
        if page != "m1":
            held += model_calls(session, "memory_write", page="card", content=secret)
        session.assemble(held)
        admin.config_set("maxmemory", 1)
        held += read_page(session, page)
        admin.config_set("maxmemory", 0)
        assert secret in session.assemble(held).messages[-1]["content"]
        with session.stage("user") as tx:
            tx.append("card", "Other." if page == "m1" else secret)
        admin.config_set("maxmemory", 1)
        assert session.memory.erase(page) if page == "m1" else vm.user("u1").erase("card")
        assert not keys_holding(server.url, secret)


def test_an_erasure_cut_off_after_any_reply_is_finished_by_repeating_it(secret):
    with RedisServer() as server, Relay(server) as relay, replica(server.url, "n") as vm:
        unfinished = 0
        for replies in itertools.count():
            session = vm.session(f"s{replies}", user=f"u{replies}")
            session.append([*opening(), *writing(session, page="card", content=secret)])
            with session.stage("user") as tx:
                tx.append("card", secret)
            relay.drops_reply = lambda: False
            with replica(relay.url, "n", timeout=0.2) as cut_off:
                memory, passed = cut_off.user(f"u{replies}"), iter([False] * replies)
                memory.list()
                relay.drops_reply = lambda passed=passed: next(passed, True)
                try:
                    memory.erase("card")
                    break
                except StoreUnavailableError:
                    unfinished += bool(keys_holding(server.url, secret))
            vm.user(f"u{replies}").erase("card")
            assert not keys_holding(server.url, secret)
        assert unfinished and not keys_holding(server.url, secret)
