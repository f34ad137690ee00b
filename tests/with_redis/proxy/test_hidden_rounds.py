"""The proxy answers the model's memory calls, and the client never learns of them."""

import json

import anthropic
import pytest

from tests.support.chats import (
    ASK,
    BUDGET,
    RULE,
    assert_one_stream,
    each_api,
    each_mode,
    events_of,
    file_text,
    messages_of,
    read,
    reading,
    results_in,
    shown,
    tool_names,
    unmarked,
)
from tests.support.dialects import MANUAL_THINKING
from tests.support.providers import Call, Reply, in_order
from tests.support.providers.wire import output_tokens

MOST_ROUNDS = 8
OWN = Call("read_file", {"path": "a"})
CALLED = ("tool_calls", "tool_use")
ENDED = ("stop", "end_turn")


def extends(request, earlier):
    before = unmarked(messages_of(earlier))
    return unmarked(messages_of(request))[: len(before)] == before


@each_api
@each_mode
@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
def test_a_read_is_answered_counted_and_still_there_next_turn(new_chat, endpoint, name, named):
    replies = Reply("Looking.", [read(id="r1")]), Reply(calls=[read(id="r2")]), Reply("Found.")
    endpoint.model = in_order(*replies)
    chat = new_chat(session=name if named else None)
    response = chat.say()

    assert "memory_read" not in response.to_json(warnings=False)
    assert chat.text.startswith("Looking.") and chat.text.endswith("Found.") and chat.stop in ENDED
    assert chat.usage == (
        sum(r.tokens for r in endpoint.requests),
        sum(map(output_tokens, replies)),
    )
    chat.say("Thanks.")
    *_, before, last = endpoint.requests
    assert len(endpoint.requests) == 4 and extends(last, before)
    assert [ASK in text for text in results_in(last).values()] == [True, True]
    assert shown(last).count("Looking.") == shown(last).count("Found.") == 1


@each_api
@each_mode
@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
def test_reads_mixed_with_the_clients_calls(new_chat, endpoint, name, named):
    calls = [read(id="r1"), OWN, read(id="r2"), Call("read_file", {"path": "b"})]
    endpoint.model = in_order(Reply("All four.", calls), "Done.")
    chat = new_chat(session=name if named else None)
    chat.say()
    assert [call.arguments["path"] for call in chat.calls] == ["a", "b"] and chat.stop in CALLED
    own = {call.id: file_text(**call.arguments) for call in chat.calls}
    chat.answer().send()
    chat.say("Thanks.")

    for request in endpoint.requests[1:]:
        results = results_in(request)
        assert ASK in results.pop("r1") and ASK in results.pop("r2") and results == own
    assert len(endpoint.requests) == 3 and extends(*endpoint.requests[:0:-1])


@each_api
@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize(
    "replies",
    [
        [Reply(calls=[read()]), Reply("Found.")],
        [Reply("Both.", [read(), OWN])],
        [Reply("First.", [read()], thinking="Hm."), Reply("Both.", [OWN, read(), OWN])],
    ],
    ids=["alone", "beside", "alone and then beside"],
)
def test_the_client_gets_one_valid_stream(chat, endpoint, provider, replies):
    endpoint.model = in_order(*replies)
    response = chat.add(ASK).post()
    assert_one_stream(provider, events_of(response))
    assert "memory_read" not in response.text
    # Responses names a call in several events, and repeats the request's tools.
    told = (
        events_of(response)[-1]["response"]["output"] if provider == "responses" else response.text
    )
    assert str(told).count("read_file") == replies[-1].calls.count(OWN)


@each_api
@each_mode
def test_a_model_that_only_ever_reads_is_stopped(chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read()]))
    chat.say()
    assert len(endpoint.requests) == MOST_ROUNDS
    assert not chat.calls and chat.stop not in CALLED
    endpoint.model = in_order("Done.")
    chat.say("Just answer.")
    assert chat.text == "Done." and not endpoint.refusals


@each_api
def test_a_client_that_requires_a_call_gets_one_from_the_last_round(chat, endpoint, provider):
    def model(request):
        if "none" in str(request.body["tool_choice"]):
            return "No call."
        return Reply(calls=[read() if "memory_read" in tool_names(request) else OWN])

    endpoint.model = model
    chat.say(tool_choice="required" if provider != "anthropic" else {"type": "any"})
    assert len(endpoint.requests) == MOST_ROUNDS
    assert [call.name for call in chat.calls] == ["read_file"]


@each_mode
@pytest.mark.parametrize("provider", ["anthropic"])
def test_anthropics_tool_runner_keeps_its_history(new_chat, endpoint, stream):
    """Left to itself, it has the provider hold the history, and sends only what is new."""

    @anthropic.beta_tool
    def read_file(path: str) -> str:
        """Read a file."""
        return f"Text of {path}."

    endpoint.model = in_order(Reply(calls=[read(id="r1"), OWN]), "Done.")
    chat = new_chat().add(ASK)
    request = chat.options | {"messages": chat.messages, "tools": [read_file], "stream": stream}
    assert chat.client.beta.messages.tool_runner(**request).until_done().content[0].text == "Done."
    last = endpoint.requests[-1]
    assert "thread" not in last.body and "read_file" in tool_names(last)
    results = results_in(last)
    assert ASK in results.pop("r1") and list(results.values()) == ["Text of a."]


@each_api
@each_mode
def test_a_write_reaches_the_users_next_session(new_chat, endpoint, name):
    write = Call(
        "memory_write", {"page": "contact", "content": "Prefers pigeons.", "scope": "user"}
    )
    endpoint.model = in_order(Reply(calls=[write]), "Noted.")
    chat = new_chat(session=name, user=name)
    chat.say()
    assert (chat.text, chat.calls) == ("Noted.", [])
    chat.say("Thanks.")
    new_chat(session=f"{name}-2", user=name).say()
    assert shown(endpoint.requests[-1]).count("Prefers pigeons.") == 1
    new_chat(session=f"{name}-3", user=f"not-{name}").say()
    assert "pigeons" not in shown(endpoint.requests[-1])


@each_api
def test_an_unnamed_session_cannot_write(new_chat, endpoint, name):
    write = Call(
        "memory_write", {"page": "contact", "content": "Prefers pigeons.", "scope": "user"}
    )
    endpoint.model = in_order(Reply(calls=[write]), "Noted.")
    chat = new_chat(user=name)
    chat.say()
    assert tool_names(endpoint.requests[0]) == ["read_file", "memory_read"]
    new_chat(session=name, user=name).say()
    assert "pigeons" not in shown(endpoint.requests[-1])


@each_api
@each_mode
def test_a_bad_memory_call_is_explained_to_the_model(chat, endpoint):
    calls = [read("m999", "r1"), Call("memory_read", {"start": "x"}, "r2")]
    endpoint.model = in_order(Reply(calls=calls), "Sorry.")
    chat.say()
    results = results_in(endpoint.requests[1])
    assert chat.text == "Sorry." and "m999" in results["r1"] and results["r2"]


@each_api
@each_mode
def test_a_long_loop_stays_in_budget_and_pages_in(new_chat, endpoint, provider):
    """With signed thinking in every round, which Anthropic refuses after any change before it."""

    def model(request):
        reply = reading(request)
        reply.redacted = request.number % 2 == 0
        if request.number in (2, 15):
            reply.calls = [read("m3", f"r{request.number}")]
        elif request.number in (4, 19):
            reply.calls = [read(id=f"r{request.number}"), *reply.calls]
        return reply

    endpoint.model = model
    chat = new_chat().add(ASK)
    if provider == "anthropic":
        chat.options["thinking"] = MANUAL_THINKING
    sessions = set()
    for _ in range(22):
        chat.send()
        assert [call.name for call in chat.calls] == ["read_file"]
        sessions.add(chat.session)
        chat.answer()

    requests = endpoint.requests
    assert not endpoint.refusals and len(requests) == 24 and len(sessions) == 1
    assert all(r.tokens <= BUDGET and RULE in shown(r) and ASK in shown(r) for r in requests)
    assert file_text("file_0") not in shown(requests[15])
    assert file_text("file_0") in results_in(requests[16])["r15"]
    if provider == "anthropic":
        assert json.dumps(requests[5].body).count('"signature"') == 5


@each_api
def test_an_edit_before_a_hidden_round_leaves_it_behind(chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")], thinking="Hm."), "Found.")
    chat.say()
    chat.say("Thanks.")
    del chat.messages[-4:]
    chat.say("Something else.")
    assert not results_in(endpoint.requests[-1]) and ASK not in shown(endpoint.requests[-1])


@each_api
def test_a_reply_that_is_asked_for_again_leaves_the_session_valid(chat, endpoint):
    first, second = Reply("One.", [read(id="r1"), OWN]), Reply("Two.", [OWN, read(id="r2")])
    endpoint.model = in_order(first, second, "Done.")
    chat.say()
    del chat.messages[1 + (chat.provider == "openai") :]
    chat.send()
    (call,) = chat.calls
    chat.answer().send()
    last = endpoint.requests[-1]
    assert results_in(last).keys() == {"r2", call.id} and "One." not in shown(last)


@each_api
def test_a_fact_that_changes_back_is_stored(new_chat, endpoint, name):
    facts = ["Go left.", "Go right.", "Go left.", "Go left."]
    writes = [Call("memory_write", {"page": "way", "content": fact}) for fact in facts]
    endpoint.model = in_order(*(Reply(calls=[write]) for write in writes), Reply("Noted."))
    new_chat(session=name).say()
    told = list(results_in(endpoint.requests[-1]).values())
    assert "now version 3" in told[2] and "already says" in told[3]
