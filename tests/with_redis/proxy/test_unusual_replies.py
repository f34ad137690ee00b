"""Replies that are rare, or that only compatible servers send."""

import pytest

from tests.support.chats import (
    ASK,
    assert_one_stream,
    each_mode,
    each_provider,
    error_of,
    events_of,
    read,
    results_in,
    tool_names,
)
from tests.support.providers import Call, Reply, in_order
from tests.support.providers.wire import event

DONE = b"data: [DONE]\n\n"
streamed = pytest.mark.parametrize("stream", [True])


def chunk(delta, finish=None, index=0, **more):
    choice = {"index": index, "delta": delta, "finish_reason": finish, **more}
    return event({"id": "c", "object": "chat.completion.chunk", "choices": [choice]})


def calling(name=None, arguments="", id=None, **more):
    head = {"id": id, "type": "function"} if id else {}
    function = ({"name": name} if name else {}) | {"arguments": arguments}
    return chunk({"tool_calls": [head | more | {"function": function}]})


OPENING = chunk({"role": "assistant"})
READ = '{"page": "m1"}'


@each_provider
@each_mode
@pytest.mark.parametrize("thinking", [None, "Hm."])
def test_an_empty_reply_after_a_hidden_round(new_chat, endpoint, thinking):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), Reply(thinking=thinking), "Done.")
    chat = new_chat()
    chat.say()
    assert (chat.text, chat.calls) == ("", [])
    chat.say("Go on.")
    assert chat.text == "Done." and "r1" in results_in(endpoint.requests[-1])


@each_mode
@pytest.mark.parametrize("provider", ["anthropic"])
def test_a_prefilled_reply_can_page_in(chat, endpoint):
    endpoint.model = in_order(Reply(" look.", [read(id="r1")]), "Found.")
    chat.add(ASK).messages.append({"role": "assistant", "content": "I will"})
    chat.send()
    chat.say("Go on.")
    assert not endpoint.refusals and ASK in results_in(endpoint.requests[-1])["r1"]


@each_provider
def test_a_clients_own_tool_of_our_name_is_left_to_it(chat, endpoint, provider):
    tool = {"name": "memory_read", "input_schema": {}}
    own = (
        {"type": "function", "function": {"name": "memory_read"}} if provider == "openai" else tool
    )
    endpoint.model = in_order(Reply(calls=[Call("memory_read", {"path": "a"}, "r1")]), "Done.")
    chat.options["tools"] = [own]
    chat.say()
    chat.answer().send()
    assert all(request.body["tools"] == [own] for request in endpoint.requests)
    assert "a begins" in results_in(endpoint.requests[-1])["r1"]


@streamed
def test_several_choices_pass_and_get_no_memory_tools(chat, endpoint):
    events = [chunk({"role": "assistant", "content": f"No. {n}"}, index=n) for n in (0, 1)]
    events += [chunk({}, "stop", n) for n in (0, 1)] + [DONE]
    endpoint.model = in_order(Reply(events=events))
    assert chat.add(ASK).post({"n": 2}).content == b"".join(events)
    assert tool_names(endpoint.requests[0]) == ["read_file"]


@streamed
@pytest.mark.parametrize(
    ("calls", "index"),
    [
        ([calling("memory_", id="r1", index=0), calling("read", READ, index=0)], {"index": 1}),
        ([calling("memory_read", id="r1"), calling(arguments=READ)], {}),
        ([calling("memory_read", READ, "r1", index=0)], {"index": 0}),
        ([calling("memory_read", part, "r1") for part in (READ[:4], READ[4:])], {}),
        ([calling("memory_read", id="r1"), calling(None, {"page": "m1"})], {}),
    ],
    ids=["name in pieces", "no index", "one index for all", "name repeated", "object arguments"],
)
def test_calls_are_told_apart_however_they_are_streamed(chat, endpoint, calls, index):
    own = calling("read_file", '{"path": "a"}', "own", **index)
    events = [OPENING, *calls, own, chunk({}, "tool_calls"), DONE]
    endpoint.model = in_order(Reply(events=events), "Done.")
    chat.say()
    assert chat.calls == [Call("read_file", {"path": "a"}, "own")]
    chat.answer().send()
    assert ASK in results_in(endpoint.requests[-1])["r1"]


@streamed
@pytest.mark.parametrize(
    "indices",
    [[{"index": n} for n in range(3)], [{"index": 0}] * 3, [{}] * 3],
    ids=["an index each", "one index for all", "no index"],
)
def test_streamed_calls_without_ids_are_given_some(new_chat, endpoint, indices):
    calls = [("read_file", '{"path": "a"}'), ("memory_read", READ), ("read_file", '{"path": "b"}')]
    parts = [
        part
        for (name, arguments), index in zip(calls, indices, strict=True)
        for part in (calling(name, arguments[:4], **index), calling(None, arguments[4:], **index))
    ]
    endpoint.model = in_order(Reply(events=[OPENING, *parts, chunk({}, "stop"), DONE]), "Done.")
    chat = new_chat()
    chat.say()
    (a, b), session = chat.calls, chat.session
    chat.answer().send()
    results = results_in(endpoint.requests[-1])
    assert "a begins" in results.pop(a.id) and "b begins" in results.pop(b.id)
    assert [ASK in text for text in results.values()] == [True] and chat.session == session


@streamed
@pytest.mark.parametrize(
    "rest",
    [
        [calling(None, '{"path": "a"}', "late")],
        [calling("read_file", '{"path": "a"}', "late")],
        [calling("read_file", part) for part in ('{"path"', ': "a"}', "")],
    ],
    ids=["late id", "late id with the name", "name in every chunk"],
)
def test_a_call_that_begins_without_an_id_stays_one_call(chat, endpoint, rest):
    parts = [calling("read_file"), *rest]
    endpoint.model = in_order(Reply(events=[OPENING, *parts, chunk({}, "tool_calls"), DONE]))
    chat.say()
    (call,) = chat.calls
    assert call.arguments == {"path": "a"} and "late" not in call.id


@streamed
def test_a_call_with_no_id_or_arguments_does_not_swallow_the_next(chat, endpoint):
    parts = [calling("read_file"), calling("memory_read", READ)]
    endpoint.model = in_order(Reply(events=[OPENING, *parts, chunk({}, "tool_calls"), DONE]))
    text = chat.add(ASK).post().text
    assert '"read_file"' in text and "memory_read" not in text


@pytest.mark.parametrize("ours", [[], [read(id="")]], ids=["alone", "beside ours"])
def test_plain_calls_without_ids_are_given_some(chat, endpoint, ours):
    endpoint.model = in_order(Reply(calls=[*ours, Call("read_file", {"path": "a"}, "")]), "Done.")
    chat.say()
    (call,) = chat.calls
    chat.answer().send()
    assert "a begins" in results_in(endpoint.requests[-1])[call.id]


@streamed
def test_a_call_without_arguments_whose_name_begins_like_ours_is_not_lost(chat, endpoint):
    events = [OPENING, calling("memory", id="own", index=0), chunk({}, "tool_calls"), DONE]
    endpoint.model = in_order(Reply(events=events))
    response = chat.add(ASK).post()
    assert_one_stream("openai", events_of(response))
    assert '"memory"' in response.text


@streamed
def test_a_waiting_call_is_sent_though_the_stream_gives_no_finish_reason(chat, endpoint):
    endpoint.model = in_order(Reply(events=[OPENING, calling("memory", id="own", index=0), DONE]))
    assert '"memory"' in chat.add(ASK).post().text


@streamed
def test_usage_in_a_choice_after_the_last_covers_every_round(chat, endpoint):
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 101}
    empty = {"index": 0, "delta": {"content": ""}, "finish_reason": None}
    closing = [event({"id": "c", "choices": [empty], "usage": usage}), DONE]
    endpoint.model = in_order(
        Reply(events=[OPENING, calling("memory_read", READ, "r1"), chunk({}, "stop"), *closing]),
        Reply(events=[OPENING, chunk({"content": "Found."}), chunk({}, "stop"), *closing]),
    )
    *chunks, _ = events_of(chat.add(ASK).post({"stream_options": {"include_usage": True}}))
    assert [c["usage"]["total_tokens"] for c in chunks if c.get("usage")] == [202]
    assert [c["choices"][0]["finish_reason"] for c in chunks[-2:]] == ["stop", None]


@streamed
def test_a_last_chunk_with_content_is_passed_once(chat, endpoint):
    last = chunk({"content": "Yes"}, "stop", logprobs={"content": [{"token": "Yes"}]})
    endpoint.model = in_order(Reply(events=[OPENING, last, DONE]))
    response = chat.add(ASK).post()
    assert_one_stream("openai", events_of(response))
    assert response.text.count('"Yes"') == 2


@streamed
def test_events_split_anywhere_and_with_comments(chat, endpoint):
    whole = b"".join([b": waiting\n\n", OPENING, chunk({"content": "é✓"}), chunk({}, "stop"), DONE])
    whole = whole.replace(b"\n", b"\r\n")
    endpoint.model = in_order(Reply(events=[bytes([byte]) for byte in whole]))
    chat.say()
    assert chat.text == "é✓"


@streamed
def test_a_connection_that_breaks_after_the_last_event_is_no_error(chat, endpoint):
    events = [OPENING, chunk({"content": "Whole."}), chunk({}, "stop"), DONE, b""]
    endpoint.model = in_order(Reply(events=events, cut_after=4, pause=0.01))
    assert_one_stream("openai", events_of(chat.add(ASK).post()))


@each_provider
@streamed
@pytest.mark.parametrize(
    "last",
    [
        b"data: {broken\n\n",
        b"data: 7\n\n",
        b": and no more\n\n",
        event(
            {"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}}, "error"
        ),
    ],
)
def test_a_stream_that_goes_wrong_ends_in_one_error(chat, endpoint, provider, last):
    endpoint.model = in_order(Reply(events=[last]), "Done.")
    response = chat.add(ASK).post()
    if b"Busy." in last:
        assert response.content == last
    else:
        (only,) = events_of(response)
        assert error_of(provider, only)
    chat.send()
    assert chat.text == "Done."


@each_provider
def test_each_round_has_an_idempotency_key_of_its_own(chat, endpoint):
    """A gateway that honours the key would otherwise answer every round with the first reply."""
    endpoint.model = in_order(Reply(calls=[read()]), Reply(calls=[read()]), "Found.")
    chat.say(extra_headers={"Idempotency-Key": "k"})
    keys = [request.headers["idempotency-key"] for request in endpoint.requests]
    assert keys[0] == "k" and len(set(keys)) == 3
