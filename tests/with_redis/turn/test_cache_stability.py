"""A request only grows at its tail, and says so when it does not."""

from itertools import pairwise

import pytest

from tests.support.contract import assert_contract, assert_same_request, extends, tokens_of
from tests.support.histories import (
    agent_history,
    assistant,
    exchange,
    opening,
    play,
    read_text,
    step,
    system,
    text,
    tool,
    user,
    words,
)

MARK = {"cache_control": {"type": "ephemeral"}}


def test_the_prefix_changes_only_at_a_reported_repack(vm):
    prompts = play(vm.session("s", budget=6_000), agent_history(80), 6_000, [tool()])

    assert [prompt.turn for prompt in prompts] == list(range(1, 82))
    assert any(prompt.repack for prompt in prompts)
    for previous, prompt in pairwise(prompts):
        if extends(prompt, previous):
            assert prompt.cache_break is None
            assert tokens_of(previous.messages) <= prompt.cached_tokens <= previous.tokens
        else:
            assert prompt.repack == prompt.cache_break == "overflow"
            assert prompt.cached_tokens < previous.tokens


@pytest.mark.parametrize("rule_tokens", [2_000, 16_000])
def test_repacks_are_at_least_three_turns_apart(vm, rule_tokens):
    history = [system(words(rule_tokens, "rules")), user("Begin.")]
    history += [message for number in range(200) for message in exchange(number, 485)]

    prompts = play(vm.session("s", budget=20_000), history, 20_000)

    repacks = [prompt.turn for prompt in prompts if prompt.repack]
    assert (repacks[-1] - repacks[0]) / (len(repacks) - 1) >= 3


def test_a_repack_frees_about_a_quarter_of_the_budget(vm):
    prompts = play(vm.session("s", budget=10_000), agent_history(80), 10_000)

    assert max(prompt.tokens for prompt in prompts if prompt.repack) <= 8_000


def test_a_timestamp_in_the_system_text_breaks_the_cache_but_not_the_history(vm):
    session, rest = vm.session("s", budget=20_000), [user("Begin.")]
    prompts = []
    for minute in range(6):
        history = [system(f"It is 12:0{minute}."), *rest]
        prompts.append(session.assemble(history))
        assert prompts[-1].messages == session.history() == history
        rest = rest + exchange(minute, 20)

    assert [prompt.cache_break for prompt in prompts[1:]] == ["system"] * 5
    assert session.prompt_at(2).messages[0] == system("It is 12:01.")
    # Had anything been stored twice, the eleventh page would be another message.
    assert "question 4?" in read_text(session, "m11")


def test_new_tools_are_reported_once(vm):
    session, history = vm.session("s", budget=8_000), agent_history(2)
    first = session.assemble(history, tools=[tool()])

    changed = session.assemble(history, tools=[tool("grep")])
    after = session.assemble(history + step(2), tools=[tool("grep")])

    assert (changed.turn, changed.cache_break, after.cache_break) == (2, "tools", None)
    assert tool("grep") in changed.tools
    assert tool() not in changed.tools
    assert_same_request(session.prompt_at(1), first)


@pytest.mark.parametrize("grown", ["system", "tools"])
def test_a_slot_that_grows_makes_room_for_itself(vm, grown):
    session, history, tools = vm.session("s", budget=4_000), agent_history(9), [tool()]
    session.assemble(history, tools=tools)
    if grown == "system":
        history[0] = system(words(2_500))
    else:
        tools = [tool(description=words(2_500))]

    prompt = session.assemble(history, tools=tools)

    assert_contract(prompt, history, 4_000)
    assert tools[0] in prompt.tools


def test_the_same_input_returns_the_recorded_turn(vm):
    session, history = vm.session("s", budget=3_000), agent_history(20)
    first = session.assemble(history, tools=[tool()])

    again = session.assemble(history, tools=[tool()])

    assert (again.turn, again.tokens) == (1, first.tokens)
    assert_same_request(again, first)


def test_the_same_input_at_another_budget_is_a_new_turn(vm):
    history = agent_history(20)
    roomy = vm.session("s", budget=20_000).assemble(history)

    tight = vm.session("s", budget=2_000).assemble(history)
    restored = vm.session("s", budget=20_000).assemble(history)

    assert_contract(tight, history, 2_000)
    assert (tight.turn, restored.turn, restored.repack) == (2, 3, "budget")
    assert_same_request(restored, roomy)


@pytest.mark.parametrize(
    "respelled",
    [
        assistant([text("Done.")]),
        assistant([text("Done.") | MARK]),
        assistant("Done.") | {"refusal": None, "tool_calls": None},
        {"content": "Done.", "role": "assistant"},
    ],
    ids=["one text block", "cache mark", "null fields", "key order"],
)
def test_another_spelling_is_the_same_message(vm, respelled):
    session = vm.session("s", budget=4_000)
    history = [*opening(), assistant("Done."), user("Thanks.")]
    session.assemble(history)

    prompt = session.assemble([*opening(), respelled, user("Thanks."), *exchange(1, 10)])

    assert (prompt.repack, prompt.cache_break) == (None, None)
    assert session.history() == history + exchange(1, 10)


def test_cache_marks_follow_the_caller_from_turn_to_turn(vm):
    session, settled = vm.session("s", budget=4_000), [system([text("Be brief.") | MARK])]

    for number in range(6):
        question = text(f"question {number}?")
        sent = [*settled, user([question | MARK])]
        prompt = session.assemble(sent)
        assert prompt.messages == sent
        assert prompt.cache_break is None
        assert_same_request(session.prompt_at(prompt.turn), prompt)
        settled += [user([question]), assistant("Yes.")]
