"""A proxied request's operations, without HTTP: their cost, stale caches, and any format."""

import cProfile
from functools import partial

import pytest

from clawvm import ClawVM
from clawvm.formats import get_format
from clawvm.formats.messages import accept_all
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.session import ProxiedSession
from clawvm.store.effects import Send
from tests.support.histories import assistant, user

OPENING = [user("One."), assistant("Yes."), user("Two.")]
NEXT = [*OPENING, assistant("Seen."), user("Three.")]


@pytest.fixture
def other_replica(redis_url, namespace):
    with ClawVM(redis_url, namespace) as vm:
        yield vm


def request(vm, name, messages, key="key", format="openai"):
    open_session = partial(vm.engine.session, format=format)
    given = Conversation(get_format(format), messages)
    return ProxiedSession(open_session, name, given, None, [key])


def turn(session, reply="Seen."):
    yield from session.begin()
    prompt = yield from session.assemble(None)
    yield from session.report_usage({"usage": {"prompt_tokens": prompt.tokens - 1}})
    yield from session.end([assistant(reply)])
    return session.name, prompt


def proxy(vm, name, messages, key="key", reply="Seen."):
    return vm.engine.run(turn(request(vm, name, messages, key), reply))


def round_trips(op):
    count, answer = 0, None
    while True:
        try:
            effect = op.send(answer)
        except StopIteration:
            return count
        count += isinstance(effect, Send)
        answer = yield effect


@pytest.mark.parametrize(("name", "expected"), [("named", 1), (None, 4)])
def test_the_round_trips_of_a_request_that_follows_one_in_this_process(vm, name, expected):
    proxy(vm, name, OPENING)
    assert vm.engine.run(round_trips(turn(request(vm, name, NEXT)))) == expected


@pytest.mark.parametrize("name", ["named", None])
@pytest.mark.parametrize("warm", [True, False])
def test_a_new_message_is_fingerprinted_once(vm, other_replica, name, warm):
    def hashes(messages, key):
        proxy(vm, name and key, OPENING, key)
        with cProfile.Profile() as profile:
            _, prompt = proxy(vm if warm else other_replica, name and key, messages, key)
        assert (prompt.turn, prompt.messages) == (2, messages)
        return sum(e.callcount for e in profile.getstats() if "hexdigest" in str(e.code))

    longer = [*NEXT, user("Four."), user("Five.")]
    assert hashes([*longer, user("Six.")], "a") - hashes(longer, "b") == 1


def test_a_name_that_changed_hands_on_another_replica_is_not_entered(vm, other_replica):
    proxy(vm, "named", OPENING)
    assert proxy(other_replica, "named", NEXT, key="new key")[0] == "named"

    name, prompt = proxy(vm, "named", [*NEXT[:-1], user("Other.")])
    assert name.startswith("named~") and prompt.turn == 1
    assert other_replica.session("named").history() == NEXT


def test_a_turn_taken_on_another_replica_is_not_lost(vm, other_replica):
    proxy(vm, "named", OPENING)
    proxy(other_replica, "named", NEXT)
    retried = [*NEXT[:-1], user("Other.")]
    name, prompt = proxy(vm, "named", retried)
    assert (name, prompt.turn, prompt.messages) == ("named", 3, retried)


def test_what_a_failed_request_left_on_another_replica_goes_to_no_other_chat(vm, other_replica):
    first, _ = proxy(vm, None, OPENING)
    failed = request(other_replica, None, NEXT)
    for op in (failed.begin(), failed.assemble(None), failed.end([])):
        other_replica.engine.run(op)

    name, prompt = proxy(vm, None, [*NEXT[:-1], user("Other.")])
    assert name != first and prompt.turn == 1
    assert proxy(other_replica, None, NEXT)[0] == first


def said(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content}


def thought(id):
    return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": "opaque"}


@pytest.mark.parametrize("name", ["named", None])
def test_rounds_are_put_back_for_a_reply_of_several_items(vm, other_replica, name):
    run, ask = vm.engine.run, user("What did I say?")
    call = {"type": "function_call", "call_id": "c1", "name": "memory_read"}
    first = [thought("rs_1"), call | {"arguments": '{"query": "say"}'}]
    second = [thought("rs_2"), said("Nothing yet.")]
    shown = [first[0], *second]

    session = request(vm, name, [ask], format="responses")
    run(session.begin())
    run(session.assemble(None))
    run(session.answer(first, accept_all(get_format("responses"), first)[0].view.calls))
    *_, result = run(session.assemble(None)).messages
    run(session.answer(second, []))
    run(session.end(shown))

    later = request(other_replica, name, [ask, *shown, user("Go on.")], format="responses")
    other_replica.engine.run(later.begin())
    prompt = other_replica.engine.run(later.assemble(None))
    assert later.name == session.name and result["call_id"] == "c1"
    assert prompt.messages == [ask, *first, result, *second, user("Go on.")]
