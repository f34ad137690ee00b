"""A paused turn is resumed with the same request, and the blocks that it returned."""

import json

import pytest

from tests.support.chats import ASK, events_of, read, results_in
from tests.support.histories import words
from tests.support.providers import Reply


@pytest.fixture
def provider():
    return "anthropic"


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("history", ["plain", "outgrown", "after a round"])
def test_each_resumption_repeats_the_paused_request(new_chat, endpoint, name, named, history):
    chat = new_chat(session=name if named else None)
    if history == "plain":
        del chat.options["tools"]
    for turn in range(16 if history == "outgrown" else 0):
        chat.add(f"Part {turn}.").messages.append(
            {"role": "assistant", "content": words(400, turn)}
        )
    returned = []

    def model(request):
        if history == "after a round" and not results_in(request):
            return Reply("Looking.", [read()])
        returned.append({"type": "text", "text": words(900, request.number)})
        return Reply(returned[-1]["text"], stop="max_tokens")

    # A count that differs from ours would change a layout that was made anew.
    endpoint.model, endpoint.multiplier, endpoint.limit = model, 1.4, None
    blocks = chat.add(ASK).post({"resumption": {"type": "enabled"}}).json()["content"]
    paused = endpoint.requests[-1].body
    for _ in range(3):
        token = {"resumption": {"type": "enabled", "token": "t"}}
        reply, expected = {"role": "assistant", "content": blocks}, list(returned)
        blocks = blocks + chat.post(token | {"messages": [*chat.messages, reply]}).json()["content"]
        *messages, appended = endpoint.requests[-1].body["messages"]
        assert endpoint.requests[-1].body | {"messages": messages} == paused | token
        assert [block["text"] for block in appended["content"]] == [b["text"] for b in expected]


@pytest.mark.parametrize("stream", [True])
def test_a_block_that_closes_as_incomplete_leaves_its_index_to_the_next(chat, endpoint):
    def block(index, content, **closing):
        start = {"type": "content_block_start", "index": index, "content_block": content}
        return [start, {"type": "content_block_stop", "index": index, **closing}]

    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        *block(0, {"type": "tool_use", "id": "a", "name": "memory_read"}, incomplete=True),
        *block(0, {"type": "text", "text": "Cut"}, incomplete=True),
        *block(0, {"type": "text", "text": "Whole."}),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]
    frames = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]
    endpoint.model = lambda _: Reply(events=frames)
    assert events_of(chat.add(ASK).post()) == [events[0], *events[3:]]
    assert len(endpoint.requests) == 1
