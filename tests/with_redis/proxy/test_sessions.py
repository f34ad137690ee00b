"""Which session a request continues, and what keeps callers apart."""

from urllib.parse import quote

import pytest

from tests.support.chats import (
    ASK,
    SDK_ERRORS,
    STATUS_ERRORS,
    each_api,
    each_mode,
    error_of,
    messages_of,
    read,
    results_in,
    shown,
)
from tests.support.providers import Call, Failure, Reply, in_order
from tests.support.service import token


def everything_in(store):
    """Every key and value, as one string of bytes."""
    with store.client() as redis:
        # A dump is otherwise compressed, which would hide text.
        redis.config_set("rdbcompression", "no")
        return b"\n".join(key + (redis.dump(key) or b"") for key in redis.scan_iter(count=1_000))


def links_in(store):
    with store.client() as redis:
        return set(redis.scan_iter("*:waiting:*", count=1_000))


@each_api
def test_the_header_names_the_session(new_chat, replicas, name):
    chat = new_chat(session=f"{name}/a b")
    chat.say()
    assert chat.session == quote(f"{name}/a b", safe="")
    history = replicas[1]("read").get(f"/v1/sessions/{chat.session}/history")
    assert ASK in history.text


@each_api
@each_mode
def test_two_chats_that_begin_alike_are_shown_nothing_of_each_other(new_chat, endpoint):
    def model(request):
        if messages_of(request)[-1].get("role") == "user" and shown(request).endswith("Search."):
            return Reply(calls=[Call("memory_read", {"query": "codeword"}), read("m3"), read("m5")])
        return "Hello."

    endpoint.model = model
    chats = {"walrus": new_chat(), "heron": new_chat()}
    for chat in chats.values():
        chat.say()
    sessions = {word: set() for word in chats}
    for text in ("The codeword is {}.", "Remember {}.", "Search.", "Thanks.", "Search."):
        for (word, chat), other in zip(chats.items(), reversed(chats), strict=True):
            start = len(endpoint.requests)
            chat.say(text.format(word))
            sessions[word].add(chat.session)
            for request in endpoint.requests[start:]:
                assert word in shown(request) and other not in shown(request)
    assert len(results_in(endpoint.requests[-1])) == 6
    assert len(sessions["walrus"]) == len(sessions["heron"]) == 1
    assert sessions["walrus"] != sessions["heron"]


@each_api
def test_a_history_without_our_last_reply_starts_a_new_session(new_chat, endpoint):
    chat = new_chat()
    chat.say()
    first = chat.session
    chat.messages[-1] = {"role": "assistant", "content": "Something that we never said."}
    chat.say("Go on.")
    assert chat.session != first


@each_api
def test_a_reply_kept_as_plain_text_continues_the_session(new_chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), "Found.")
    chat = new_chat()
    chat.say()
    first = chat.session
    chat.messages[-1] = {"role": "assistant", "content": chat.text}
    chat.say("Go on.")
    assert chat.session == first and "r1" in results_in(endpoint.requests[-1])


@each_api
def test_an_unnamed_session_goes_on_after_a_failed_request(new_chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), "Found.", Failure(429), "Done.")
    chat = new_chat()
    chat.say()
    first = chat.session
    with pytest.raises(STATUS_ERRORS):
        chat.say("Go on.")
    chat.send()
    assert chat.session == first and "r1" in results_in(endpoint.requests[-1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"caller": "agent"}, {"caller": "colleague"}),
        ({"caller": "agent"}, {"caller": "stranger"}),
        ({"caller": "ann"}, {"caller": "bob"}),
        ({"user": "ann"}, {"user": "bob"}),
        ({"user": "ann"}, {}),
        ({}, {"key": "sk-another"}),
    ],
    ids=str,
)
@each_api
def test_another_caller_with_the_same_history_does_not_continue_it(new_chat, endpoint, one, other):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), "Found.")
    chat, intruder = new_chat(**one), new_chat(**other)
    chat.say()
    first = chat.session
    intruder.messages = list(chat.messages)
    intruder.say("Go on.")
    assert intruder.session != first and not results_in(endpoint.requests[-1])
    chat.say("Go on.")
    assert chat.session == first and results_in(endpoint.requests[-1])


@each_api
@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"caller": None}, 401),
        ({"caller": "unknown"}, 401),
        ({"caller": "read"}, 403),
        ({"caller": "bob"}, 403),
        ({"caller": "bob", "user": "ann"}, 403),
    ],
    ids=str,
)
def test_a_caller_without_the_right_is_refused(new_chat, endpoint, provider, name, options, status):
    new_chat(session=name, caller="ann").say()
    response = new_chat(session=name, **options).add(ASK).post()
    assert response.status_code == status and error_of(provider, response.json())
    assert len(endpoint.requests) == 1


@each_api
def test_our_token_in_place_of_the_providers_key_is_not_forwarded(new_chat, endpoint):
    new_chat(caller=None, key=token("agent")).add(ASK).post()
    assert token("agent") not in str([request.headers for request in endpoint.requests])


@each_api
def test_the_routes_that_only_forward_need_a_token_too(new_chat, endpoint):
    with pytest.raises(STATUS_ERRORS) as caught:
        new_chat(caller=None).client.models.list()
    assert caught.value.status_code == 401 and not endpoint.requests


@each_api
@each_mode
def test_the_providers_key_is_in_no_stored_value_and_no_log(
    new_chat, endpoint, store, replicas, name
):
    key = f"sk-secret-{name[::-1]}"
    echo = Failure(401, f"Incorrect API key provided: {key}")
    endpoint.model = in_order(Reply(calls=[read()]), "Found.", echo, Reply("Cut.", cut_after=2))
    chat = new_chat(key=key)
    chat.say(f"My text is {name}.")
    chat.add("Go on.")
    for model in ("scripted", "scripted", "down"):
        with pytest.raises(SDK_ERRORS):
            chat.send(model=model)
    stored = everything_in(store)
    assert f"My text is {name}.".encode() in stored
    for secret in (key, token("agent")):
        assert secret.encode() not in stored
        assert not any(secret in replica.log for replica in replicas)


@each_api
@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "mixed"])
def test_erasing_a_page_reaches_the_hidden_results_that_hold_it(
    new_chat, endpoint, store, replicas, name, mixed
):
    secret, page = f"Lives at {name[::-1]} Street.", f"/v1/users/{name}/memory/address"
    admin = replicas[0]("admin")
    admin.post(page, json={"content": secret, "type": "evidence"}).raise_for_status()
    own = [Call("read_file", {"path": "a"})] if mixed else []
    endpoint.model = in_order(Reply(calls=[read("address", "r1"), *own]), "Found.")
    chat = new_chat(session=name, user=name)
    chat.say()
    (chat.answer() if mixed else chat.add("Go on.")).send()
    assert secret in results_in(endpoint.requests[-1])["r1"]

    admin.delete(page).raise_for_status()
    assert secret.encode() not in everything_in(store)
    for _ in replicas:
        chat.say("Where?")
        assert secret not in shown(endpoint.requests[-1])
    assert secret.encode() not in everything_in(store)


@pytest.mark.parametrize("erased", ["sessions", "users"])
def test_erasing_an_unnamed_session_or_its_user_leaves_nothing(
    new_chat, endpoint, store, replicas, name, erased
):
    secret = f"Query {name[::-1]}"
    endpoint.model = in_order(Reply(calls=[Call("memory_read", {"query": secret})]), "Found.")
    chat, others = new_chat(user=name), links_in(store)
    chat.say()
    chat.say("More.")
    assert secret.encode() in everything_in(store) and links_in(store) > others
    path = f"/v1/users/{name}" if erased == "users" else f"/v1/sessions/{chat.session}?user={name}"
    replicas[0]("admin").delete(path).raise_for_status()
    assert secret.encode() not in everything_in(store) and links_in(store) == others
    assert chat.session.encode() not in everything_in(store)
    for _ in replicas:
        chat.say("Go on.")
        assert secret not in endpoint.requests[-1].raw.decode()


@each_api
def test_a_failed_request_leaves_nothing_for_a_chat_that_began_alike(new_chat, endpoint):
    search = Reply(calls=[Call("memory_read", {"query": "codeword"}), read("m3")])
    endpoint.model = in_order("Hello.", Failure(500), search, "Nothing.")
    one, other = new_chat(), new_chat()
    one.say()
    other.messages = list(one.messages)
    with pytest.raises(STATUS_ERRORS):
        one.say("The codeword is walrus.")
    other.say("Search.")
    assert "walrus" not in shown(endpoint.requests[-1])


def test_many_chats_whose_last_exchange_is_the_same_each_find_their_session(new_chat):
    sessions = {}
    for number in range(14):
        chat = new_chat()
        chat.say(f"I am number {number}.")
        chat.say("Yes.")
        sessions[chat] = chat.session
    for chat, session in sessions.items():
        chat.say("Go on.")
        assert chat.session == session


def test_chats_that_differ_only_in_system_text_keep_their_sessions_and_it_may_change(new_chat):
    sessions = {}
    for number in range(6):
        chat = new_chat()
        chat.messages[0]["content"] = f"You serve customer {number}."
        chat.say()
        sessions[chat] = chat.session
    for chat, session in sessions.items():
        chat.say("Go on.")
        assert chat.session == session
    chat.say("Only I say this.")
    chat.messages[0]["content"] += " It is noon."
    chat.say("Go on.")
    assert chat.session == session


def test_chats_alike_but_for_changing_system_text_get_nobodys_rounds(new_chat, endpoint):
    endpoint.model = in_order(Reply(calls=[Call("memory_read", {"query": "walrus"})]), "Welcome.")
    one, other = new_chat(), new_chat()
    one.messages[0]["content"] = "You serve the walrus."
    one.say()
    other.say()
    other.messages[0]["content"] += " It is noon."
    other.say("Go on.")
    assert other.session != one.session
    assert "walrus" not in shown(endpoint.requests[-1])


def test_only_a_retry_continues_the_session_of_a_failed_request(new_chat, endpoint):
    endpoint.model = in_order("Hello.", Failure(500), "Fine.")
    one, other = new_chat(), new_chat()
    one.say()
    other.messages, session = list(one.messages), one.session
    with pytest.raises(STATUS_ERRORS):
        one.say("Mine.")
    other.say("Not yours.")
    one.send()
    assert one.session == session != other.session


def test_erasing_what_a_hidden_round_read_undoes_no_other_erasure(
    new_chat, endpoint, replicas, name
):
    admin, page = replicas[0]("admin"), f"/v1/users/{name}/memory/address"
    admin.post(page, json={"content": "Elm Street.", "type": "evidence"}).raise_for_status()
    endpoint.model = in_order(Reply(calls=[read("address", "r1")]), "Found.")
    chat = new_chat(session=name, user=name)
    for text in ("Where?", "The codeword is walrus.", "Go on."):
        chat.say(text)
    for path in (f"/v1/sessions/{name}/memory/m5?user={name}", page):
        admin.delete(path).raise_for_status()
    chat.say("And now?")
    assert "[erased]" in results_in(endpoint.requests[-1])["r1"]
    assert "walrus" not in shown(endpoint.requests[-1])
