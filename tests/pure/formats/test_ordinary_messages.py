"""Reading an ordinary message in one walk gives what the general steps give."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm.formats import get_format
from clawvm.formats.messages import Message, accept_all

CHAT = get_format("openai")
ODD = st.sampled_from([None, 7, [], {}, "", "\ud83d", "x" * 5_000, [{"type": "text", "text": "a"}]])
FUNCTION = {"name": "run", "arguments": '{"a": 1}'}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}
SHAPES = [
    *({"role": role, "content": "Hé."} for role in ("system", "developer", "user", "assistant")),
    {"role": "tool", "tool_call_id": "c1", "content": "Done."},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "assistant", "content": None, "tool_calls": [CALL, CALL]},
    {"content": "First.", "tool_calls": [CALL], "role": "assistant"},
]


@st.composite
def nearly_ordinary(draw):
    message = json.loads(json.dumps(draw(st.sampled_from(SHAPES))))
    calls = message.get("tool_calls", [])
    holder = draw(st.sampled_from([message, *calls, *(call["function"] for call in calls)]))
    for _ in range(draw(st.integers(0, 2))):
        key = draw(st.sampled_from([*holder, "name", "cache_control", "tool_call_id"]))
        holder.pop(key, None) if draw(st.booleans()) else holder.update({key: draw(ODD)})
    return message


def facts(message):
    spelled = json.dumps([message.original, message.outgoing, message.copy()])
    return spelled, message.view, message.marks, message.size, message.fingerprint


@settings(max_examples=1_500)
@given(nearly_ordinary())
def test_one_walk_agrees_with_the_general_steps(given):
    if quick := Message.if_ordinary(CHAT, given):
        assert [facts(quick)] == list(map(facts, accept_all(CHAT, [given])))


def test_the_usual_shapes_take_one_walk_and_are_copied():
    for shape in SHAPES:
        given = json.loads(json.dumps(shape))
        message = Message.if_ordinary(CHAT, given)
        for changed in (given, message.copy()):
            changed["role"] = "changed"
            for call in changed.get("tool_calls", ()):
                call["function"]["name"] = "changed"
        assert message.original == shape
