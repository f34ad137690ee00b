import pytest

from clawvm import InvalidInputError
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import replay

TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


def reading_session(steps):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Read."}]
    for step in range(steps):
        function = {"name": "read", "arguments": f'{{"path": "{step}.txt"}}'}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        text = "\n".join(f"Entry {line} of ledger {step} is in order." for line in range(30))
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    return RecordedSession(messages=messages, tools=TOOLS)


def test_a_request_precedes_each_assistant_message_and_everything_is_stored(vm):
    transcript = reading_session(20)
    session = vm.session("s", budget=3000)
    turns = list(replay(transcript, session))
    assert [(turn.turn, turn.messages) for turn in turns] == [(n, 2 * n) for n in range(1, 21)]
    assert [turn.tokens for turn in turns] == [session.prompt_at(n).tokens for n in range(1, 21)]
    assert any(turn.repack for turn in turns)
    assert session.history() == transcript.messages


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_a_transcript_with_nothing_to_reply_to_is_stored_without_a_turn(vm, role):
    transcript = RecordedSession(messages=[{"role": role, "content": "Hello."}])
    session = vm.session("s", budget=3000)
    assert list(replay(transcript, session)) == []
    assert session.history() == transcript.messages


def test_a_session_in_use_is_left_alone(vm):
    session, messages = vm.session("s", budget=3000), [{"role": "user", "content": "Mine."}]
    session.append(messages)
    with pytest.raises(InvalidInputError, match="already has messages"):
        list(replay(reading_session(2), session))
    assert session.history() == messages
