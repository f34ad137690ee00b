"""System messages in mid-conversation keep their effect, and cannot fill the budget."""

import random

import pytest

from clawvm import BudgetError
from tests.support.contract import shown
from tests.support.histories import assistant, system, user, words

ON, OFF = system("Plan mode is on: edit nothing."), system("Plan mode is off: you may edit.")
RULE = system("Answer in Norwegian.")


def rules_in(prompt):
    return [message for message in prompt.messages if message.get("role") == "system"]


def padded(history, turns=12):
    later = ([assistant("Noted."), user(f"{n} {words(300)}")] for n in range(turns))
    return history + [message for pair in later for message in pair]


def switched(*settings):
    turns = ([user(f"Next {n}."), each, assistant("Yes.")] for n, each in enumerate(settings))
    return [message for turn in turns for message in turn] + [user("Go on.")]


def test_on_off_on_ends_as_on(vm):
    prompt = vm.session("s", budget=2_000).assemble(padded(switched(ON, OFF, ON)))

    assert prompt.repack
    assert rules_in(prompt) == [OFF, ON]


def test_an_edit_that_cuts_off_the_repeat_brings_back_the_first(vm):
    session = vm.session("s", budget=2_000)
    start = padded(switched(ON, OFF))
    session.assemble(padded([*start, ON]))

    assert rules_in(session.assemble([*start, assistant("Other."), user("Well?")])) == [ON, OFF]


def test_the_standing_settings_of_responses_hold(vm):
    low, high = (
        {"type": "configuration_update", "reasoning": {"effort": effort}}
        for effort in ("low", "high")
    )
    tools = [
        {"type": "additional_tools", "role": "developer", "tools": [{"type": kind}]}
        for kind in ("web_search", "image_generation")
    ]
    history = padded(switched(low, tools[0], high, tools[1], low))
    session = vm.session("s", budget=2_000, format="responses")

    prompt = session.assemble(history)

    assert [item for item in prompt.messages if "type" in item] == [tools[0], high, tools[1], low]
    assert session.history() == history


def templated(turn):
    return f"Reminder: it is 09:{turn:04}, and you have used {turn} steps. Keep your list current."


def retrieved(turn):
    chance = random.Random(turn)
    return " ".join("".join(chance.choices("abcdefghij", k=4)) for _ in range(40))


@pytest.mark.parametrize("reminder", [templated, retrieved])
def test_a_reminder_on_every_turn_leaves_room_and_the_rules(vm, reminder):
    session, history, repacks = vm.session("s", budget=3_000), [system()], 0
    for turn in range(300):
        history += [user(f"Do step {turn}."), *([RULE] if turn == 7 else [])]
        history.append(system(reminder(turn)))
        prompt = session.assemble(history)
        assert rules_in(prompt)[0] == system() and rules_in(prompt)[-1] == history[-1]
        assert turn < 7 or RULE in prompt.messages
        assert not prompt.faults
        repacks += bool(prompt.repack)
        history.append(assistant("Done."))

    assert repacks < 100
    assert session.history() == history[:-1]


def test_rules_that_fit_all_stay_however_alike(vm):
    rules = [system(f"Never refund order {n}.") for n in range(60)]

    prompt = vm.session("s", budget=6_000).assemble(padded(switched(*rules), 20))
    assert prompt.repack

    assert all(rule["content"] in shown(rules_in(prompt)) for rule in rules)


def test_rules_that_cannot_fit_are_still_an_error(vm):
    rules = [system(retrieved(n)) for n in range(40)]

    with pytest.raises(BudgetError):
        vm.session("s", budget=3_000).assemble([user("Hello."), *rules])
