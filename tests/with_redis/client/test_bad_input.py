"""Malformed input is refused with its position, and stores nothing."""

import pytest
import redis

from clawvm import InvalidInputError
from tests.support.histories import assistant, call, opening, result, step, text, tool, user
from tests.support.replicas import keys_of


def nested(depth):
    value = "core"
    for _ in range(depth):
        value = [value]
    return value


def circular():
    message = user("Hello.")
    message["self"] = message
    return message


MALFORMED = {
    "not an object": "Hello.",
    "null": None,
    "no role": {"content": "Hello."},
    "unknown role": {"role": "narrator", "content": "Hello."},
    "role is a list": {"role": ["user"], "content": "Hello."},
    "content is a number": user(7),
    "content is bytes": user(b"Hello."),
    "content is an object": user(text("Hello.")),
    "part is not an object": user([7]),
    "text is a number": user([text(7)]),
    "result has no id": {"role": "tool", "content": "Done."},
    "result id is a number": result(7, "Done."),
    "calls are not a list": assistant(None) | {"tool_calls": "read_file"},
    "call is not an object": assistant(None, "read_file"),
    "call has no id": assistant(None, call(None)),
    "function is a string": assistant(None, call("a") | {"function": "read_file"}),
    "NaN": user("Hello.") | {"score": float("nan")},
    "infinity": user("Hello.") | {"scores": [float("inf")]},
    "key is a number": user("Hello.") | {"extra": {1: "one"}},
    "cache mark is out of range": user([text("Hello.") | {"cache_control": {"ttl": 10**30}}]),
    "not JSON": user("Hello.") | {"extra": {"a", "set"}},
    "nested too deeply": user("Hello.") | {"extra": nested(101)},
    "nested past the interpreter's limit": user("Hello.") | {"extra": nested(5_000)},
    "circular": circular(),
}


@pytest.fixture
def stored_keys(redis_url, namespace):
    with redis.Redis.from_url(redis_url) as client:
        yield lambda: keys_of(client, namespace)


@pytest.mark.parametrize("method", ["assemble", "append"])
@pytest.mark.parametrize("flaw", MALFORMED)
def test_a_malformed_message_is_refused_with_its_index(vm, stored_keys, method, flaw):
    session = vm.session("s", budget=4_000)

    with pytest.raises(InvalidInputError) as caught:
        getattr(session, method)([*opening(), MALFORMED[flaw], user("Fine.")])

    assert caught.value.index == 2
    assert stored_keys() == []
    assert session.history() == []


@pytest.mark.parametrize("flaw", MALFORMED)
def test_a_refused_turn_leaves_the_session_as_it_was(vm, flaw):
    session, history = vm.session("s", budget=4_000), opening() + step(0)
    session.assemble(history)

    with pytest.raises(InvalidInputError) as caught:
        session.assemble([*history, *step(1), MALFORMED[flaw]])

    assert caught.value.index == 6
    assert session.history() == history
    prompt = session.assemble(history + step(2))
    assert (prompt.turn, prompt.cache_break, prompt.messages) == (2, None, history + step(2))


def test_the_index_counts_from_the_list_that_was_passed(vm):
    session = vm.session("s", budget=2_000)
    kept = session.assemble(opening() + [m for n in range(30) for m in step(n)]).messages

    with pytest.raises(InvalidInputError) as caught:
        session.assemble([*kept, user(7)])

    assert caught.value.index == len(kept)


@pytest.mark.parametrize("messages", ["Hello.", user("Hello."), 7, [], None], ids=repr)
def test_something_other_than_a_history_is_refused(vm, stored_keys, messages):
    with pytest.raises(InvalidInputError):
        vm.session("s", budget=4_000).assemble(messages)

    assert stored_keys() == []


@pytest.mark.parametrize(
    "tools",
    ["read_file", tool(), ["read_file"], [tool() | {"weight": float("nan")}]],
    ids=["string", "one object", "list of strings", "NaN"],
)
def test_malformed_tools_are_refused(vm, stored_keys, tools):
    with pytest.raises(InvalidInputError):
        vm.session("s", budget=4_000).assemble(opening(), tools=tools)

    assert stored_keys() == []


@pytest.mark.parametrize("reply", ["Done.", None, MALFORMED["call is not an object"]], ids=repr)
def test_a_malformed_reply_is_refused(vm, reply):
    with pytest.raises(InvalidInputError):
        vm.session("s", budget=4_000).handle_tool_calls(reply)


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 0},
        {"budget": -1},
        {"budget": "4000"},
        {"budget": True},
        {"format": "morse"},
        {"oversize": "truncate"},
        {"max_bytes": 0},
        {"max_images": -1},
        {"user": 7},
        {"user": ""},
    ],
    ids=str,
)
def test_bad_session_options_are_refused(vm, options):
    with pytest.raises(InvalidInputError):
        vm.session("s", **{"budget": 4_000} | options)


@pytest.mark.parametrize("session_id", ["", None, 7, "half \ud83d"], ids=ascii)
def test_a_bad_session_id_is_refused(vm, session_id):
    with pytest.raises(InvalidInputError):
        vm.session(session_id, budget=4_000)


def test_deep_nesting_within_the_limit_is_kept(vm):
    session, history = vm.session("s", budget=4_000), [user("Hello.") | {"extra": nested(95)}]

    assert session.assemble(history).messages == history
    assert session.history() == history


def test_a_message_past_the_size_limit_is_refused(vm, stored_keys):
    history = [*opening(), assistant(None, call("a")), result("a", "x" * (65 * 2**20))]

    with pytest.raises(InvalidInputError) as caught:
        vm.session("s", budget=4_000).assemble(history)

    assert caught.value.index == 3
    assert stored_keys() == []


@pytest.mark.parametrize("method", ["assemble", "append"])
def test_a_session_past_the_message_limit_is_refused(vm, stored_keys, method):
    with pytest.raises(InvalidInputError):
        getattr(vm.session("s", budget=4_000), method)([user("Hello.")] * 200_001)

    assert stored_keys() == []
