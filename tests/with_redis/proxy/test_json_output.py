"""A request for JSON gets the memory tools, and one round's text."""

import asyncio
import threading

import pytest

from tests.support.chats import (
    ASK,
    assert_one_stream,
    each_api,
    each_mode,
    events_of,
    read,
    results_in,
)
from tests.support.providers import Reply, in_order

streamed = pytest.mark.parametrize("stream", [True])


@pytest.fixture
def chat(new_chat, provider):
    chat = new_chat()
    if provider == "openai":
        chat.options["response_format"] = {"type": "json_object"}
    elif provider == "responses":
        chat.options["text"] = {"format": {"type": "json_object"}}
    else:
        schema = {"type": "json_schema", "schema": {"type": "object"}}
        chat.options["output_config"] = {"format": schema}
    return chat


@each_api
@each_mode
def test_the_model_can_read_before_it_answers(chat, endpoint):
    endpoint.model = in_order(Reply(calls=[read(id="r1")]), '{"a": 2}')
    chat.say()
    assert (chat.text, chat.calls) == ('{"a": 2}', [])
    assert ASK in results_in(endpoint.requests[-1])["r1"]


@each_api
def test_a_plain_reply_has_the_last_rounds_text(chat, endpoint):
    endpoint.model = in_order(Reply('{"a": 1}', [read()]), '{"a": 2}')
    chat.say()
    assert chat.text == '{"a": 2}'


@each_api
@streamed
def test_json_that_has_been_streamed_is_the_answer(chat, endpoint):
    endpoint.model = in_order(Reply('{"a": 1}', [read(id="r1")]), '{"a": 2}')
    chat.say()
    assert (chat.text, chat.calls) == ('{"a": 1}', []) and chat.stop in ("stop", "end_turn")
    chat.say("Go on.")
    assert ASK in results_in(endpoint.requests[-1])["r1"]


@streamed
@pytest.mark.parametrize("answer", [' \n{"a": 2}', '"a string"'])
def test_a_remark_before_a_read_is_not_streamed(chat, endpoint, answer):
    endpoint.model = in_order(Reply("Let me look.", [read()]), answer)
    events = events_of(chat.add(ASK).post())
    assert_one_stream("openai", events)
    assert "".join(e["choices"][0]["delta"].get("content") or "" for e in events[:-1]) == answer


def test_json_is_streamed_as_it_arrives(chat, endpoint):
    seen, text = threading.Event(), str(list(range(50)))
    rest = Reply(text, hold=lambda: asyncio.to_thread(seen.wait, 60), hold_after=3)
    endpoint.model = in_order(Reply(calls=[read()]), rest)
    pieces = []
    for chunk in chat.api.create(
        **chat.options, messages=chat.add(ASK).messages, stream=True, timeout=20
    ):
        if piece := chunk.choices[0].delta.content:
            pieces.append(piece)
            seen.set()
    assert "".join(pieces) == text
