"""Whatever was left out can be read back."""

import re

import pytest

from tests.support.contract import assert_contract, count, notes_of, shown, text_of
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    opening,
    play,
    read_page,
    read_text,
    result,
    step,
    user,
    words,
)

CHARS_PER_LINE = 500


def with_results(*texts):
    """A history whose results are the pages m3, m4 and so on."""
    ids = [f"call_{number}" for number in range(len(texts))]
    return [*opening(), assistant(None, *map(call, ids)), *map(result, ids, texts)]


def test_every_paged_out_result_can_be_read(vm):
    session, history = vm.session("s", budget=3_000), agent_history(30)
    assert notes_of(play(session, history, 3_000)[-1].messages)

    for position, message in enumerate(history):
        if message["role"] == "tool":
            assert text_of(message) in read_text(session, f"m{position}")


def test_a_calls_arguments_can_be_read(vm):
    write = call("write", "write_file", body="first line of the file\nsecond line of the file")
    session = vm.session("s", budget=3_000)
    session.assemble([*opening(), assistant(None, write), result("write", "Written.")])

    assert "second line of the file" in read_text(session, "m2")


def test_a_range_gives_just_those_lines(vm):
    session = vm.session("s", budget=3_000)
    session.assemble(with_results("\n".join(f"row {number}." for number in range(1, 101))))

    rows = re.findall(r"row (\d+)\.", read_text(session, "m3", start=40, end=42))

    assert rows == ["40", "41", "42"]


@pytest.mark.parametrize("separator", ["\n", "\r\n", " "], ids=["lines", "crlf", "one line"])
def test_following_the_footers_reads_a_whole_page(vm, separator):
    original = separator.join(f"{number:05}é" for number in range(4_000))
    session = vm.session("s", budget=4_000)
    session.assemble(with_results(original))

    pieces, start = [], 1
    while start:
        body = read_text(session, "m3", start=start).partition("\n")[2]
        onward = re.search(r"\n.*start=(\d+).*\Z", body)
        pieces.append(body[: onward.start()] if onward else body)
        assert not onward or int(onward[1]) > start
        start = onward and int(onward[1])

    assert len(pieces) > 2
    assert all(piece in original for piece in pieces)
    assert "".join(pieces).replace("\n", "") == original.replace("\n", "")


@pytest.mark.parametrize("steps", range(0, 48, 8))
def test_a_read_is_whole_in_the_next_request_however_full_the_window(vm, steps):
    history = with_results(words(50_000))
    history += [message for number in range(steps) for message in step(number)]
    session = vm.session("s", budget=16_000)
    play(session, history, 16_000)

    reply, answer = read_page(session, "m3")
    history += [reply, answer]
    prompt = session.assemble(history)

    assert_contract(prompt, history, 16_000)
    assert prompt.messages[-1] == answer
    assert count(text_of(answer)) > 1_000
    assert "start=" in text_of(answer).splitlines()[-1]


def test_parallel_reads_are_all_whole_in_the_next_request(vm):
    history = with_results(*(words(10_000, number) for number in range(5)))
    session = vm.session("s", budget=8_000)
    session.assemble(history)
    reply = assistant(None, *(call(f"r{n}", "memory_read", page=f"m{n}") for n in range(3, 8)))

    answers = session.handle_tool_calls(reply)
    prompt = session.assemble([*history, reply, *answers])

    assert len(answers) == 5
    assert prompt.messages[-5:] == answers


def test_a_read_stays_whole_beside_a_large_result_of_the_harness(vm):
    history = with_results(words(10_000))
    session = vm.session("s", budget=8_000)
    session.assemble(history)
    reply = assistant(None, call("theirs"), call("ours", "memory_read", page="m3"))

    answers = session.handle_tool_calls(reply)
    prompt = session.assemble([*history, reply, result("theirs", words(20_000, 1)), *answers])

    assert [answer["tool_call_id"] for answer in answers] == ["ours"]
    assert answers[0] in prompt.messages


def test_a_reply_without_our_calls_gets_no_answers(vm):
    session = vm.session("s", budget=3_000)
    session.assemble(opening())

    assert session.handle_tool_calls(assistant("Done.")) == []
    assert session.handle_tool_calls(assistant(None, call("a"))) == []


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "{not json",
        "[]",
        "{}",
        '{"page": "m999"}',
        '{"page": "m0"}',
        '{"page": "m\u00b2"}',
        '{"page": ["m3"]}',
        '{"page": "m3", "start": "soon"}',
        '{"page": "m3", "start": 99}',
        '{"page": "m3", "start": 2, "end": 1}',
    ],
)
def test_a_models_mistake_is_answered_not_raised(vm, arguments):
    history = with_results("first\nsecond")
    session = vm.session("s", budget=3_000)
    session.assemble(history)
    mistake = call("r") | {"function": {"name": "memory_read", "arguments": arguments}}

    (answer,) = session.handle_tool_calls(assistant(None, mistake))

    history += [assistant(None, mistake), answer]
    assert text_of(answer).strip()
    assert_contract(session.assemble(history), history, 3_000)


@pytest.mark.parametrize("character", " ^a")
def test_a_million_of_one_character_is_fitted_and_kept(vm, character):
    history = with_results(character * 1_000_000)
    session = vm.session("s", budget=16_000)

    assert_contract(session.assemble(history), history[:-1], 16_000)
    assert session.history() == history
    assert character * CHARS_PER_LINE in read_text(session, "m3", start=1_000, end=1_000)


def test_the_middle_of_a_ten_megabyte_log_is_reachable(vm):
    lines = [
        f"12:00:00 INFO request {number:06} served from the cache" for number in range(200_000)
    ]
    history = with_results("\n".join(lines))
    session = vm.session("s", budget=16_000)

    assert_contract(session.assemble(history), history[:-1], 16_000)
    assert lines[100_000] in read_text(session, "m3", start=100_001, end=100_001)


def test_the_middle_of_a_ten_megabyte_line_is_reachable(vm):
    half = "some filler " * 420_000
    history = with_results(f"{half}NEEDLE {half}")
    session = vm.session("s", budget=16_000)

    assert_contract(session.assemble(history), history[:-1], 16_000)
    assert "NEEDLE" in read_text(session, "m3", start=len(half) // CHARS_PER_LINE + 1)


def test_the_middle_of_each_of_thirty_parallel_results_is_reachable(vm):
    texts = [f"{words(2_500, n)}\nmiddle of {n}.\n{words(2_500, -n)}" for n in range(30)]
    history = with_results(*texts)
    session = vm.session("s", budget=16_000)

    prompt = session.assemble(history)

    assert_contract(prompt, history, 16_000)
    for number, original in enumerate(texts):
        middle = f"middle of {number}."
        line = original.split("\n").index(middle) + 1
        assert re.search(rf"\bm{number + 3}\b", shown(prompt.messages))
        assert middle in read_text(session, f"m{number + 3}", start=line, end=line)


def test_many_reads_at_once_are_whole_or_told_to_ask_again(vm):
    session = vm.session("s", budget=4_000)
    ids = " ".join(f"{n * 2654435761:x}-{n * 40503:x}" for n in range(4_000))
    history = [user("go"), assistant(None, call("a")), result("a", ids)]
    session.assemble(history)
    reads = [call(f"r{n}", "memory_read", page="m3", start=1 + 5 * n) for n in range(16)]

    answers = session.handle_tool_calls(reply := assistant(None, *reads))
    prompt = session.assemble([*history, reply, *answers])

    assert prompt.messages[-16:] == answers
    assert 0 < sum("ask again" in answer["content"] for answer in answers) < 16


def test_a_block_of_an_unknown_kind_can_be_read_back(vm):
    session = vm.session("s", budget=2_000)
    block = {"type": "resource", "resource": {"text": "needle " + words(5_000)}}
    session.assemble([user("go"), assistant(None, call("a")), result("a", [block])])

    (answer,) = session.handle_tool_calls(assistant(None, call("r", "memory_read", page="m3")))

    assert "needle" in answer["content"]
