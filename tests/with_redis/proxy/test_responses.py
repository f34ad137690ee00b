"""What is particular to Responses: its items, its stream, and going on from a response's id."""

import json

import pytest

from tests.support.chats import (
    ASK,
    RULE,
    assert_one_stream,
    each_mode,
    events_of,
    read,
    results_in,
    shown,
    tool_names,
)
from tests.support.providers import Call, Failure, Reply, in_order
from tests.support.providers.wire import event

OWN = Call("read_file", {"path": "a"}, "c1")
streamed = pytest.mark.parametrize("stream", [True])


@pytest.fixture
def provider():
    return "responses"


def stream_of(chat):
    events = events_of(chat.add(ASK).post())
    assert_one_stream("responses", events)
    return events


def scripted(*events):
    created = {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress"}}
    return Reply(events=[event(each, each["type"]) for each in (created, *events)])


@each_mode
def test_input_may_be_a_string_and_the_session_goes_on_from_it(new_chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), "Found.")
    chat = new_chat()
    response = chat.say(input=ASK)
    assert [tool.name for tool in response.tools] == ["read_file"]
    assert (response.instructions, chat.text) == (RULE, "Found.")
    first = chat.session
    chat.say("Thanks.")
    assert chat.session == first and ASK in results_in(endpoint.requests[-1])["r1"]


@each_mode
@pytest.mark.parametrize(
    ("last", "kinds"),
    [
        (Reply("Found.", thinking="Seen."), ["reasoning", "message"]),
        (Reply(calls=[read(id="r2"), OWN], thinking="Unseen too."), ["function_call"]),
        (Reply(calls=[OWN, read(id="r2")], thinking="Seen."), ["reasoning", "function_call"]),
    ],
)
def test_reasoning_is_hidden_with_its_call_and_comes_back(chat, endpoint, last, kinds):
    endpoint.model = in_order(Reply(calls=[read(id="r1")], thinking="Unseen."), last, "Done.")
    response = chat.say(store=False)
    assert [item.type for item in response.output] == kinds
    assert "Unseen" not in json.dumps(chat.messages)
    chat.answer().say("Thanks.", store=False)
    assert "Unseen." in shown(endpoint.requests[-1]) and not endpoint.refusals
    # Where the rounds cannot be put back, what the client has is valid by itself.
    chat.messages[0] = {"role": "user", "content": "Something else."}
    chat.say("And now?")
    assert "Unseen" not in shown(endpoint.requests[-1]) and not endpoint.refusals


def test_the_sdks_helper_has_the_final_response(chat, endpoint):
    endpoint.model = in_order(Reply("One.", [read()], thinking="Hm."), "Two.")
    with chat.api.stream(**chat.options, input=ASK) as stream:
        deltas = [each.delta for each in stream if each.type == "response.output_text.delta"]
        assert stream.get_final_response().output_text == "".join(deltas) == "One.Two."


@streamed
@pytest.mark.parametrize("answer", ['{"a": 2}', '"a string"'])
def test_a_remark_before_a_read_is_no_part_of_the_json(chat, endpoint, answer):
    chat.options["text"] = {"format": {"type": "json_object"}}
    endpoint.model = in_order(Reply("Let me look.", [read()], thinking="Hm."), answer)
    (message,) = stream_of(chat)[-1]["response"]["output"]
    assert message["content"][0]["text"] == answer


@streamed
@pytest.mark.parametrize(
    ("second", "says"),
    [
        (Failure(429, "Slow down."), "Slow down."),
        (Reply("Never finished.", cut_after=5), "ClawVM"),
        (scripted({"type": "error", "code": "server_error", "message": "Broke."}), "Broke."),
        (
            scripted({"type": "response.failed", "response": {"error": {"message": "Failed."}}}),
            "Failed.",
        ),
    ],
)
def test_an_error_in_a_later_round_fails_the_response(chat, endpoint, second, says):
    endpoint.model = in_order(Reply("Looking.", [read()]), second)
    last = stream_of(chat)[-1]
    assert last["type"] == "response.failed" and says in last["response"]["error"]["message"]
    endpoint.model = in_order("Done.")
    chat.send()
    assert chat.text == "Done."


@streamed
@pytest.mark.parametrize("where", ["events", "end"])
def test_a_server_may_send_the_items_only_once(chat, endpoint, where):
    def once(item):
        done = [{"type": "response.output_item.done", "item": item}] * (where == "events")
        response = {"id": "resp_1", "status": "completed", "output": [] if done else [item]}
        return scripted(*done, {"type": "response.completed", "response": response})

    call = {"type": "function_call", "call_id": "r1", "name": "memory_read", "arguments": "{}"}
    message = {"type": "message", "role": "assistant", "content": "Found."}
    endpoint.model = in_order(once(call), once(message))
    assert stream_of(chat)[-1]["response"]["output"] == [message]


@streamed
@pytest.mark.parametrize("place", [{}, {"output_index": 0}], ids=["no index", "one index"])
def test_items_are_told_apart_by_their_ids(chat, endpoint, place):
    call = {"type": "function_call", "arguments": "{}"}
    items = [call | {"id": n, "call_id": n, "name": n} for n in ("memory_read", "read_file")]
    events = [
        {"type": f"response.output_item.{step}", "item": item} | place
        for step in ("added", "done")
        for item in items
    ]
    response = {"id": "resp_1", "status": "completed", "output": items}
    endpoint.model = in_order(
        scripted(*events, {"type": "response.completed", "response": response})
    )
    assert stream_of(chat)[-1]["response"]["output"] == items[1:]


@streamed
def test_an_overflow_in_a_stream_keeps_the_code_that_codex_reads(chat, endpoint):
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}
    endpoint.model = in_order(scripted({"type": "response.failed", "response": {"error": error}}))
    assert stream_of(chat)[-1]["response"]["error"] == error


@each_mode
def test_a_client_goes_on_from_the_id_of_a_reply_that_took_rounds(chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), "Found.", "Welcome.")
    first = chat.say()
    second = chat.send(input="Thanks.", previous_response_id=first.id)
    assert chat.response_headers["x-clawvm-not-fitted"] == "previous_response_id"
    last = endpoint.requests[-1]
    assert "Found." in json.dumps(last.held) and tool_names(last) == ["read_file"]
    chat.send(input="Bye.", previous_response_id=second.id)
    assert endpoint.requests[-1].body["previous_response_id"] == second.id


@each_mode
@pytest.mark.parametrize("who", ["same", "other", "erased"])
def test_our_calls_in_a_stored_response_get_their_outputs(
    chat, new_chat, endpoint, replicas, name, who
):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), Reply(calls=[read(id="r2"), OWN]), "Ok")
    first = chat.say()
    if who == "erased":
        replicas[0]("admin").delete(f"/v1/sessions/{name}").raise_for_status()
    chat = new_chat(caller="colleague") if who == "other" else chat
    output = {"type": "function_call_output", "call_id": "c1", "output": "Text."}
    chat.send(input=[output], previous_response_id=first.id)
    results = results_in(endpoint.requests[-1])
    assert results["c1"] == "Text." and (ASK in results["r2"]) == (who == "same")
