import pytest

from clawvm import InvalidInputError
from clawvm.formats import get_format
from clawvm.formats.messages import accept_all
from clawvm.turn.render.cache_marks import restore_breakpoints

FIELD = "prompt_cache_breakpoint"
MARK = {FIELD: {"mode": "explicit", "ttl": "12h"}}
FORMATS = pytest.mark.parametrize("format", ["openai", "responses"])


def said(format, text, **fields):
    return {"type": "text" if format == "openai" else "input_text", "text": text, **fields}


def exchange(format, n):
    asked = {"role": "user", "content": [said(format, f"Read {n}."), said(format, "Please.")]}
    answer, function = [said(format, f"File {n}.")], {"name": "read", "arguments": "{}"}
    if format == "openai":
        call = {"id": f"c{n}", "type": "function", "function": function}
        reply = {"role": "assistant", "content": [said(format, "Reading.")], "tool_calls": [call]}
        return [asked, reply, {"role": "tool", "tool_call_id": f"c{n}", "content": answer}]
    return [
        asked,
        {"role": "assistant", "content": "One moment."},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Reading."}]},
        {"type": "function_call", "call_id": f"c{n}", **function},
        {"type": "function_call_output", "call_id": f"c{n}", "output": answer},
    ]


@FORMATS
def test_a_breakpoint_moves_to_any_block_with_no_edit_and_goes_out_there(vm, format):
    session = vm.session("s", format=format)
    history = [{"role": "system", "content": [said(format, "Be brief.")]}]
    history += [*exchange(format, 0), *exchange(format, 1)]
    contents = [message.get("content") or message.get("output") for message in history]
    for block in (block for each in contents if isinstance(each, list) for block in each):
        block.update(MARK)
        prompt = session.assemble(history)
        assert prompt.messages == history
        assert not prompt.cache_break
        del block[FIELD]
    assert session.assemble(history).messages == history


@FORMATS
def test_a_string_may_become_a_block_to_carry_a_breakpoint(vm, format):
    session = vm.session("s", format=format)
    session.assemble([{"role": "user", "content": "Hi"}])
    marked = [{"role": "user", "content": [said(format, "Hi", **MARK)]}]
    prompt = session.assemble(marked)
    assert (prompt.messages, prompt.cache_break) == (marked, None)


@FORMATS
def test_a_nested_breakpoint_is_refused_by_name(vm, format):
    block = said(format, "Hi", **{FIELD: {"mode": {"deep": 1}}})
    with pytest.raises(InvalidInputError, match=FIELD):
        vm.session("s", format=format).assemble([{"role": "user", "content": [block]}])


@FORMATS
def test_a_turn_that_recorded_no_breakpoints_is_rebuilt_with_those_of_its_messages(format):
    history = exchange(format, 0)
    history[0]["content"][0].update(MARK)
    messages = accept_all(spelling := get_format(format), history)
    pieces = [message.copy() for message in messages]
    assert spelling.join(pieces) != history
    restore_breakpoints(spelling, messages, pieces)
    assert spelling.join(pieces) == history
