"""Long and awkward sessions fit their budget and keep what must be kept."""

import json

import pytest

from clawvm import BudgetError, ClawVM, ToolPolicy
from tests.support.contract import (
    apart,
    assert_contract,
    calls_of,
    count,
    is_whole,
    notes_of,
    shown,
    text_of,
)
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    exchange,
    opening,
    play,
    read_text,
    result,
    step,
    system,
    tool,
    user,
    words,
)


def test_a_history_that_fits_is_sent_unchanged(vm):
    history, tools = agent_history(3), [tool()]

    prompt = vm.session("s", budget=32_000).assemble(history, tools=tools)

    assert prompt.messages == history
    assert tools[0] in prompt.tools
    assert "memory_read" in [t["function"]["name"] for t in prompt.tools]
    assert prompt.request == {"messages": prompt.messages, "tools": prompt.tools}
    assert (prompt.turn, prompt.repack, list(prompt.faults)) == (1, None, [])


def test_rules_survive_three_hundred_turns(vm):
    history, late_rule = opening(), system("From now on, answer in Norwegian.")
    for number in range(300):
        history += step(number, 150) if number % 3 else exchange(number, 150)
        if number == 100:
            history.append(late_rule)

    prompts = play(vm.session("s", budget=4_000), history, 4_000)

    assert all(prompt.messages[0] == system() for prompt in prompts)
    assert all(late_rule in prompt.messages for prompt in prompts[101:])
    assert sum(prompt.repack == "overflow" for prompt in prompts) > 5


def test_the_ask_survives_a_hundred_tool_steps(vm):
    history = agent_history(100)

    prompts = play(vm.session("s", budget=3_000), history, 3_000, [tool()])

    assert all(history[1] in apart(prompt.messages) for prompt in prompts)


def test_thousands_of_old_messages_fit_a_small_budget(vm):
    history = opening() + [m for number in range(2_500) for m in exchange(number, 10)]
    session = vm.session("s", budget=1_500)

    prompt = session.assemble(history)

    assert_contract(prompt, history, 1_500)
    assert notes_of(prompt.messages)
    assert session.history() == history


def test_omissions_are_marked_and_say_how_to_get_the_rest(vm):
    history = agent_history(30)

    prompt = vm.session("s", budget=3_000).assemble(history)

    assert not all(is_whole(message, prompt.messages) for message in history)
    assert "memory_read" in shown(notes_of(prompt.messages))


def test_no_marker_names_a_tool_that_the_model_lacks(vm):
    history = agent_history(30) + step("large", 20_000)

    prompts = play(vm.session("s", budget=3_000, memory_tools=False), history, 3_000, [tool()])

    assert notes_of(prompts[-1].messages)
    assert "ClawVM" in text_of(prompts[-1].messages[-1])
    for prompt in prompts:
        assert prompt.tools == [tool()]
        assert "memory_" not in json.dumps(prompt.request)


def test_a_request_without_tools_has_no_tools_argument(vm):
    # OpenAI refuses an empty list.
    prompt = vm.session("s", budget=3_000, memory_tools=False).assemble(opening())

    assert prompt.request == {"messages": opening()}


def test_a_pinned_tools_result_stays_whole(redis_url, namespace):
    skill = result("skill", "How to refund:\n" + words(600, "skill"))
    history = [*opening(), assistant(None, call("skill", "load_skill", path="refunds")), skill]
    for number in range(60):
        history += step(number) if number % 5 else exchange(number)
    policies = {"load_skill": ToolPolicy(pinned=True)}
    vm = ClawVM(redis_url, namespace=namespace, tool_policies=policies)

    prompts = play(vm.session("s", budget=4_000), history, 4_000)
    vm.close()

    assert sum(prompt.repack == "overflow" for prompt in prompts) >= 5
    assert all(text_of(skill) in shown(prompt.messages) for prompt in prompts[1:])


@pytest.mark.parametrize("budget", [2_000, 4_000, 6_000, 9_000])
def test_an_old_calls_long_argument_is_whole_or_absent(vm, budget):
    body = "\n".join(f"def handler_{n}(event): return event + {n}" for n in range(450))
    write = call("write", "write_file", path="handlers.py", body=body)
    history = [*opening(), assistant(None, write), result("write", "Written.")]
    history += [message for number in range(30) for message in step(number)]

    prompts = play(vm.session("s", budget=budget), history, budget)

    for prompt in prompts:
        for sent in (c for message in prompt.messages for c in calls_of(message)):
            value = json.loads(sent["function"]["arguments"]).get("body", "")
            assert value == body or "def handler_" not in value
    assert "def handler_225(" not in shown(prompts[-1].messages)


def test_fresh_results_within_half_the_room_are_whole(vm):
    history = agent_history(40) + step("fresh", 3_000)

    prompt = vm.session("s", budget=8_000).assemble(history)

    assert prompt.messages[-2:] == history[-2:]


def test_a_result_too_large_to_send_is_an_excerpt_in_its_place(vm):
    history = opening() + step("large", 20_000)

    prompt = vm.session("s", budget=8_000).assemble(history)

    assert_contract(prompt, history, 8_000)
    assert prompt.messages[:-1] == history[:-1]
    assert "result large" in text_of(prompt.messages[-1])
    assert "m3" in text_of(prompt.messages[-1])


def test_an_unknown_block_too_large_to_send_takes_its_unit_to_the_note(vm):
    block = {"type": "spreadsheet", "cells": words(9_000)}
    history = [*opening(), assistant(None, call("a")), result("a", [block])]

    prompt = vm.session("s", budget=4_000).assemble(history)

    assert_contract(prompt, opening(), 4_000)
    assert not any(message["role"] in ("assistant", "tool") for message in prompt.messages)
    assert "m2-m3" in text_of(prompt.messages[-1])


def test_floors_that_cannot_fit_are_named_with_the_shortfall(vm):
    history = [system(words(900, 1)), user(words(700, 2))]
    tools = [tool(description=words(500, 3))]

    with pytest.raises(BudgetError) as caught:
        vm.session("s", budget=1_000).assemble(history, tools=tools)

    error = caught.value
    assert error.pages["system"] >= count(words(900, 1))
    assert error.pages["m1"] >= count(words(700, 2))
    assert error.pages["tools"] >= count(words(500, 3))
    assert "system" in str(error)
    enough = 1_000 + error.shortfall
    with pytest.raises(BudgetError):
        vm.session("s", budget=enough - 1).assemble(history, tools=tools)
    assert_contract(vm.session("s", budget=enough).assemble(history, tools=tools), history, enough)


def test_an_ask_that_is_too_large_is_stored_and_refused(vm):
    history = [system(), user(words(5_000))]
    session = vm.session("s", budget=2_000)

    with pytest.raises(BudgetError) as caught:
        session.assemble(history)

    assert "m1" in caught.value.pages
    assert session.history() == history
    history += [assistant("That is too long."), user("Then read its first line.")]
    assert_contract(session.assemble(history), history, 2_000)


def test_an_ask_that_is_too_large_is_paged_on_request(vm):
    ask = f"Summarise this.\n{words(2_500, 1)}\nthe middle\n{words(2_500, 2)}"
    middle = ask.split("\n").index("the middle") + 1
    session = vm.session("s", budget=2_000, oversize="page")

    prompt = session.assemble([system(), user(ask)])

    assert_contract(prompt, [system()], 2_000)
    assert "Summarise this." in text_of(prompt.messages[-1])
    assert "m1" in text_of(prompt.messages[-1])
    assert "the middle" in read_text(session, "m1", start=middle, end=middle)


def test_rules_are_never_paged_even_on_request(vm):
    session = vm.session("s", budget=2_000, oversize="page")

    with pytest.raises(BudgetError) as caught:
        session.assemble([system(words(5_000)), user("Hello.")])

    assert "system" in caught.value.pages
