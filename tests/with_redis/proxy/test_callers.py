"""What a request does not carry goes only to the conversation that it belongs to."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chats import STATUS_ERRORS, each_api, read, results_in, shown
from tests.support.providers import Call, Failure, Reply, in_order
from tests.support.waiting import wait_until
from tests.with_redis.proxy.test_sessions import links_in

LOOKUP = Reply(calls=[Call("memory_read", {"query": "walrus"}, "r1")])
NOTE = Reply(
    calls=[Call("memory_write", {"page": "pet", "content": "A walrus.", "scope": "session"}, "w1")]
)
either_naming = pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])

PERSONS = {
    "user": lambda who: {"extra_body": {"user": who}},
    "safety_identifier": lambda who: {"extra_body": {"safety_identifier": who}},
    "metadata": lambda who: {"extra_body": {"metadata": {"user_id": who}}},
}
KEYS = {
    "cache key": lambda who: {"extra_body": {"prompt_cache_key": who}},
    "organisation": lambda who: {"extra_headers": {"OpenAI-Organization": who}},
    "project": lambda who: {"extra_headers": {"OpenAI-Project": who}},
    "query": lambda who: {"extra_query": {"key": who}},
}
MARKS = PERSONS | KEYS


def instruct(chat, text):
    if chat.provider == "openai":
        chat.messages[0] = {"role": "system", "content": text}
    else:
        chat.options["system" if chat.provider == "anthropic" else "instructions"] = text
    return chat


@either_naming
@pytest.mark.parametrize("mark", MARKS)
def test_another_caller_with_the_same_history_gets_no_rounds(new_chat, endpoint, name, named, mark):
    endpoint.model = in_order(LOOKUP, "Hello.")
    ann, bob = (new_chat(session=name if named else None) for _ in range(2))
    ann.say(**MARKS[mark]("ann"))
    ann.say("More.", **MARKS[mark]("ann"))
    assert "walrus" in shown(endpoint.requests[-1])
    bob.messages = list(ann.messages)
    bob.say("Go on.", **MARKS[mark]("bob"))
    assert "walrus" not in shown(endpoint.requests[-1])


@each_api
@either_naming
@pytest.mark.parametrize("text", ["You serve customer {}.", "The patient was born on 1980-01-0{}."])
def test_other_system_text_with_the_same_history_gets_no_rounds(
    new_chat, endpoint, name, named, text
):
    endpoint.model = in_order(LOOKUP, "Hello.")
    ann, bob = (new_chat(session=name if named else None) for _ in range(2))
    instruct(ann, text.format(1)).say()
    bob.messages = list(ann.messages)
    instruct(bob, text.format(2)).say("Go on.")
    assert "walrus" not in shown(endpoint.requests[-1])


@either_naming
def test_nor_does_it_when_two_chats_stay_alike_for_longer(new_chat, endpoint, name, named):
    endpoint.model = in_order("Hello.", "Hello.", LOOKUP, "Hello.")
    bob, ann = (instruct(new_chat(session=name if named else None), who) for who in ("B.", "A."))
    for chat in (bob, ann):
        chat.say()
        chat.say("More.")
    assert "walrus" in shown(endpoint.requests[-1])
    for _ in range(2):  # The second regenerates the reply.
        bob.add("Go on.").post().raise_for_status()
        assert "walrus" not in shown(endpoint.requests[-1])
        bob.messages.pop()


def test_an_unnamed_session_with_memory_needs_its_system_text(new_chat, endpoint, replicas):
    ann = new_chat()
    ann.say()
    ann.say("More.")
    page = {"content": "A walrus.", "type": "constraint"}
    replicas[0]("admin").post(
        f"/v1/sessions/{ann.session}/memory/pet", json=page
    ).raise_for_status()
    bob = new_chat()
    bob.messages = list(ann.messages)
    instruct(bob, "You serve Bob.").say("Go on.")
    assert "walrus" not in shown(endpoint.requests[-1])
    ann.say("Go on.")
    assert "walrus" in shown(endpoint.requests[-1])


@either_naming
@pytest.mark.parametrize(
    ("provider", "clock"),
    [
        ("openai", "2026-03-0{0}T10:0{0}:1{0}.5Z"),
        ("anthropic", "It is {0}:15 PM."),
        ("openai", "Today is Monday, March {0}, 2026."),
        ("anthropic", "**Current date:** 2026-03-0{0}"),
        ("openai", "Timestamp: 179821843{0}"),
    ],
)
def test_a_clock_in_the_system_text_may_change(new_chat, endpoint, name, named, clock):
    endpoint.model = in_order(LOOKUP, "Hello.")
    chat, sessions = new_chat(session=name if named else None), set()
    for tick in (1, 2, 3):
        instruct(chat, f"Sé breve. {clock.format(tick)} Be kind.").say(f"Question {tick}.")
        sessions.add(chat.session)
    assert len(sessions) == 1 and "r1" in results_in(endpoint.requests[-1])


def test_a_time_that_is_not_a_clock_tells_chats_apart(new_chat, endpoint):
    endpoint.model = in_order(LOOKUP, "Hello.")
    chat = instruct(new_chat(session=None), "The appointment is at 14:35.")
    chat.say()
    instruct(chat, "The appointment is at 09:10.").say("More.")
    assert "r1" not in results_in(endpoint.requests[-1])


def test_a_named_chat_keeps_its_rounds_in_a_sliding_window(chat, endpoint):
    endpoint.model = in_order("Good morning.", LOOKUP, *(f"Answer {n}." for n in range(8)))
    for number in range(8):
        chat.say(f"Question {number}.")
        del chat.messages[chat.provider == "openai" : -6]
    assert "r1" in results_in(endpoint.requests[-1])
    assert "Question 0." in str(endpoint.requests[-1].body)


def test_a_named_chat_that_is_under_way_keeps_its_rounds_under_new_system_text(chat, endpoint):
    endpoint.model = in_order(LOOKUP, "Hello.")
    chat.say()
    chat.say("More.")
    instruct(chat, "You are in planning mode.").say("Go on.")
    assert "r1" in results_in(endpoint.requests[-1])


@pytest.mark.parametrize("order", ["together", "one after the other", "the first is erased"])
def test_chats_that_nothing_tells_apart_get_nobodys_rounds(new_chat, endpoint, replicas, order):
    endpoint.model = in_order("Hello.", *["Hello."] * (order != "together"), LOOKUP, "Hello.")
    bob, ann = new_chat(), new_chat()
    bob.say()
    if order != "together":
        bob.say("More.")
        del bob.messages[-2:]
    ann.say()
    if order == "the first is erased":
        replicas[0]("admin").delete(f"/v1/sessions/{bob.session}").raise_for_status()
    bob.say("Go on.")
    assert bob.session != ann.session and "walrus" not in shown(endpoint.requests[-1])


def test_a_link_goes_with_the_last_of_its_sessions(new_chat, replicas, store):
    others, chats = links_in(store), [new_chat(), new_chat()]
    for chat in chats:
        chat.say()
    for chat in chats:
        assert links_in(store) > others
        replicas[0]("admin").delete(f"/v1/sessions/{chat.session}").raise_for_status()
    assert links_in(store) == others


def test_an_opening_request_never_gets_the_session_of_one_that_failed(new_chat, endpoint):
    endpoint.model = in_order(LOOKUP, Failure(500), "Hello.")
    failed = new_chat().add("Hi").post()
    other = new_chat()
    other.say("Hi")
    assert other.session != failed.headers["x-clawvm-session"]


@pytest.mark.parametrize("mark", ["user", "metadata", "organisation"])
def test_callers_under_one_name_each_have_their_own_memory(new_chat, endpoint, name, mark):
    endpoint.model = in_order(NOTE, "Hello.")
    chats = {who: new_chat(session=name) for who in ("ann", "bob", "cy")}
    sessions = {who: set() for who in chats}
    for text in ("Hi", "More.", "Go on."):
        for who, chat in chats.items():
            chat.say(text, **MARKS[mark](who))
            sessions[who].add(chat.session)
            assert ("walrus" in shown(endpoint.requests[-1])) == (who == "ann")
    assert sessions["ann"] == {name} and len(set.union(*sessions.values())) == 3


def test_a_named_chat_keeps_its_session_and_memory_when_its_key_changes(chat, endpoint, name):
    endpoint.model = in_order(Failure(401), NOTE, "Hello.", Reply(calls=[read("pet", "r1")]), "Ok.")
    with pytest.raises(STATUS_ERRORS):
        chat.say()
    chat.key += "-corrected"
    chat.send()
    chat.key += "-replaced"
    chat.say("What pet?")
    assert chat.session == name and "walrus" in results_in(endpoint.requests[-1])["r1"]


@each_api
@pytest.mark.parametrize("key", ["", "-another"], ids=["one caller", "two callers"])
def test_a_read_sees_only_the_history_of_its_own_request(new_chat, endpoint, name, key):
    overtaken = threading.Event()

    async def model(request):
        if "heron" not in shown(request) or results_in(request):
            return "Done."
        await asyncio.to_thread(overtaken.wait, 60)
        return Reply(calls=[Call("memory_read", {"query": "codeword"}, "r1"), read("m2", "r2")])

    endpoint.model = model
    slow, quick = new_chat(session=name), new_chat(session=name, key=f"sk-{name}{key}")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(slow.say, "The codeword is heron.")
        wait_until(lambda: endpoint.requests, "the first request is upstream")
        quick.add("The codeword is walrus.").messages.append({"role": "assistant", "content": "Ok"})
        quick.say("Thanks.")
        overtaken.set()
        waiting.result()
    last = endpoint.requests[-1]
    assert "r1" in results_in(last) and "walrus" not in shown(last)


@each_api
def test_a_history_without_the_rounds_is_not_taken_for_a_window_past_them(chat, endpoint):
    endpoint.model = in_order(LOOKUP, "Hello.")
    for text in ("Hi", "More.", "More."):
        chat.say(text, **KEYS["cache key"]("ann"))
        chat.messages[-1] = {"role": "assistant", "content": chat.text}
    assert "walrus" in shown(endpoint.requests[-1])
    chat.say("Go on.", **KEYS["cache key"]("bob"))
    assert "walrus" not in shown(endpoint.requests[-1])


def test_another_key_with_only_the_end_of_a_chat_is_not_shown_its_start(new_chat, endpoint, name):
    ann, bob = new_chat(session=name), new_chat(session=name, key="sk-another")
    for text in ("The codeword is walrus.", "More.", "And more."):
        ann.say(text)
    bob.messages += ann.messages[3:]
    bob.say("Go on.")
    assert bob.session != name and "walrus" not in shown(endpoint.requests[-1])
