import pytest

from clawvm import InvalidInputError
from clawvm.engine.inspection import Inspector
from clawvm.harnesses.transcripts import RecordedSession, read_transcript
from clawvm.replay.runner import replay
from clawvm.replay.savings import compare_turns
from tests.support.log_writers import (
    PI_HEADER,
    ClaudeLog,
    codex,
    codex_exchange,
    codex_header,
    pi,
    save,
    text,
)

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


def claude_log(models):
    log = ClaudeLog()
    for number, model in enumerate(models):
        log.user(f"Ask {number}.")
        log.reply(text("Done."), model=model)
    return log


def codex_log(models):
    log = [codex_header()]
    for number, model in enumerate(models):
        log += [codex("turn_context", model=model), *codex_exchange(f"Ask {number}.", "Done.")]
    return log


def pi_log(models):
    log = [PI_HEADER]
    for number, model in enumerate(models):
        log += [pi("user", f"Ask {number}."), pi("assistant", [text("Done.")], model=model)]
    return log


@pytest.mark.parametrize(
    ("write", "odd"), [(claude_log, "<synthetic>"), (codex_log, 7), (pi_log, "x" * 2_000)]
)
def test_each_turn_records_the_logs_model_so_that_it_can_be_priced(vm, tmp_path, write, odd):
    log = save(tmp_path / "log.jsonl", write([odd, "small", "large", odd]))
    transcript = read_transcript(log)
    list(replay(transcript, vm.session("s", format=transcript.format)))
    turns = compare_turns(Inspector(vm.engine).commits("s"), since=0)
    assert [turn.model for turn in turns] == ["small", "small", "large", "large"]
