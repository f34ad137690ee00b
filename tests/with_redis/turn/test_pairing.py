"""Calls and results go out in pairs, whatever the history holds."""

import pytest

from clawvm import BudgetError
from tests.support.contract import assert_contract, calls_of, extends, shown, text_of
from tests.support.histories import (
    assistant,
    call,
    opening,
    play,
    result,
    system,
    user,
    words,
)


def test_flawed_parallel_calls_pair_at_every_budget(vm):
    history = [
        *opening(),
        assistant("Looking.", *(call(name, path=name) for name in "abc")),
        *(result(name, words(700, name)) for name in "cab"),
        result("nobody", words(300, "nobody")),
        assistant(None, call("answered"), call("unanswered")),
        result("answered", words(700)),
    ]
    refused = []

    for budget in range(500, 5_001, 100):
        session = vm.session(f"s{budget}", budget=budget)
        try:
            assert_contract(session.assemble(history), history, budget)
        except BudgetError:
            refused.append(budget)
        assert session.history() == history

    assert max(refused, default=0) < 1_000


def test_a_call_without_a_result_is_answered_in_the_request_only(vm):
    history = [*opening(), assistant(None, call("lost")), user("Are you there?")]
    session = vm.session("s", budget=4_000)

    prompt = session.assemble(history)

    assert_contract(prompt, history, 4_000)
    assert prompt.messages[3]["tool_call_id"] == "lost"
    assert "unknown" in text_of(prompt.messages[3])
    assert session.history() == history


def test_a_result_that_comes_a_turn_late_replaces_its_stand_in(vm):
    history = [*opening(), assistant(None, call("a"), call("b")), result("a", "first")]
    session = vm.session("s", budget=4_000)
    before = session.assemble(history)
    history.append(result("b", "second"))

    prompt = session.assemble(history)

    assert prompt.messages == history
    assert not extends(prompt, before)
    assert prompt.cache_break
    assert session.prompt_at(before.turn).messages == before.messages


def test_a_result_without_a_call_is_still_shown(vm):
    history = [*opening(), result("nobody", "The parcel is in Oslo.")]

    prompt = vm.session("s", budget=4_000).assemble(history)

    assert_contract(prompt, history, 4_000)
    assert "The parcel is in Oslo." in shown(prompt.messages)


def test_a_rule_between_a_call_and_its_result_parts_neither(vm):
    rule, answer = system("The sandbox is now read-only."), result("a", "Three files.")
    history = [*opening(), assistant(None, call("a")), rule, answer]
    session = vm.session("s", budget=4_000)

    prompt = session.assemble(history)

    assert prompt.messages == [*history[:3], answer, rule]
    assert session.history() == history


def test_each_result_stays_with_its_call_when_one_id_is_reused(vm):
    history = opening()
    for number in range(40):
        history.append(assistant(None, call("same", f"tool_{number}")))
        history.append(result("same", f"from tool_{number}.\n{words(200, number)}"))

    for prompt in play(vm.session("s", budget=3_000), history, 3_000):
        for message, following in zip(prompt.messages, prompt.messages[1:], strict=False):
            if calls_of(message) and "from tool_" in text_of(following):
                assert f"from {calls_of(message)[0]['function']['name']}." in text_of(following)


def test_arguments_that_are_not_json_are_tolerated(vm):
    history = opening()
    for number, arguments in enumerate(["", '{"path": "cut o', "[1, 2]", words(3_000)] * 4):
        broken = call(f"c{number}") | {"function": {"name": "run", "arguments": arguments}}
        history += [assistant(None, broken), result(f"c{number}", words(300, number))]
    session = vm.session("s", budget=2_500)

    play(session, history, 2_500)

    assert session.history() == history


def test_more_parallel_calls_than_the_budget_can_name_still_fit(vm):
    ids = [f"call_{number}" for number in range(400)]
    history = [*opening(), assistant(None, *(call(i, path=i) for i in ids))]
    history += [result(i, words(30, i)) for i in ids]

    assert_contract(vm.session("s", budget=2_000).assemble(history), history, 2_000)


@pytest.mark.parametrize("budget", range(700, 1_100, 50))
def test_stray_results_never_take_the_place_of_the_latest_one(vm, budget):
    history = [user("Go."), assistant(None, call("a")), result("a", "the answer")]
    history += [result("nobody", words(900, seed)) for seed in range(4)]
    assert result("a", "the answer") in vm.session("s", budget=budget).assemble(history).messages
