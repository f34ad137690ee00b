"""What a provider needs back goes back with a memory round, which only the proxy holds."""

import pytest

from tests.support.chats import ASK
from tests.support.providers import Reply, in_order
from tests.support.providers.wire import event

CALL = {"index": 0, "id": "r", "type": "function"}
CALL["function"] = {"name": "memory_read", "arguments": '{"page": "m1"}'}
THOUGHT = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}


@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize(
    ("field", "pieces", "whole"),
    [
        ("reasoning_content", [""], ""),
        ("reasoning_content", ["Look ", "it up."], "Look it up."),
        (
            "reasoning_details",
            [[THOUGHT | part] for part in ({"text": "Look "}, {"text": "up."}, {"signature": "s"})],
            [THOUGHT | {"text": "Look up.", "signature": "s"}],
        ),
    ],
)
def test_reasoning_returns_with_the_call(chat, endpoint, field, pieces, whole):
    choices = [{"delta": {field: piece}} for piece in pieces]
    choices.append({"delta": {"tool_calls": [CALL]}, "finish_reason": "tool_calls"})
    events = [event({"id": "c", "choices": [{"index": 0} | choice]}) for choice in choices]
    endpoint.model = in_order(Reply(events=events), "Done.")
    chat.add(ASK).post()
    assert endpoint.requests[1].body["messages"][-2][field] == whole
