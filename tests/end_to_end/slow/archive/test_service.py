"""Archived sessions behind the proxy and the service."""

import pytest

from tests.support.chats import ASK, BUDGET, Chat, read, results_in, shown
from tests.support.providers import Call, Endpoint, Reply, in_order
from tests.support.service import Service, grant


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def new_chat(store, endpoint, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    grants, archive = [grant("agent", "default", "agent")], store.folder.as_uri()
    flags = ("--upstream", f"{endpoint.url}/v1", "--budget", BUDGET)
    with Service(store.url, grants, flags, CLAWVM_ARCHIVE_URL=archive) as service:
        yield lambda provider="openai", session=None: Chat(provider, [service], session=session)


def say(endpoint, chat, *texts):
    for text in texts:
        endpoint.model = in_order("Fine.")
        chat.say(text)


@pytest.mark.parametrize("name", ["named", None])
def test_a_proxied_chat_goes_on_in_its_archived_session(store, endpoint, new_chat, name):
    chat = new_chat(session=name)
    for text in ("My walrus is called Wallace.", "He is old.", "What is he called?"):
        say(endpoint, chat, text)
        store.archive()
    assert "Wallace" in shown(endpoint.requests[-1])
    (session,) = store.clawvm.json("sessions")
    assert (session["turns"], session["archived"]) == (3, True)


def test_a_long_unnamed_chat_leaves_under_4_kb_and_then_nothing(store, endpoint, new_chat):
    say(endpoint, new_chat(), *(f"Number {number}." for number in range(100)))
    store.archive()
    (name,) = store.archived()
    with store.server.client() as client:
        keys = client.keys(f"*:session:{name}:*") + client.keys("*:waiting:*")
        assert sum(client.memory_usage(key, samples=0) for key in keys) < 4_000
        assert [key for key in keys if client.ttl(key) < 0] == client.keys("*:log")
        store.vm.erase_session(name)
        assert not client.exists(*keys)


def test_an_edit_after_archiving_does_not_take_a_chat_that_went_another_way(
    store, endpoint, new_chat
):
    first, second = new_chat(), new_chat()
    say(endpoint, first, "Hello.", "My walrus is called Wallace.")
    store.archive()
    say(endpoint, second, "Hello.", "My okapi is called Olive.")
    before = {row["session"]: row["turns"] for row in store.clawvm.json("sessions")}
    store.archive()

    del first.messages[-2:]
    say(endpoint, first, "What is my pet called?")

    assert "Olive" not in shown(endpoint.requests[-1])
    after = {row["session"]: row["turns"] for row in store.clawvm.json("sessions")}
    assert before.items() < after.items()


def test_a_stored_response_still_leads_to_its_archived_session(store, endpoint, new_chat):
    chat, own = new_chat("responses"), Call("read_file", {"path": "a"}, "c1")
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), Reply(calls=[read(id="r2"), own]), "Ok")
    first = chat.say()
    store.archive()
    output = {"type": "function_call_output", "call_id": "c1", "output": "Text."}
    chat.send(input=[output], previous_response_id=first.id)
    assert ASK in results_in(endpoint.requests[-1])["r2"]
