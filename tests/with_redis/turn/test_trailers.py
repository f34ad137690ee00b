"""A last message that moves along from request to request."""

import pytest

from clawvm import ClawVM
from tests.support.contract import assert_sendable, text_of
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, result, system, text, user, words

TASK = f"Audit the ledger. {words(80, 'task')}"
OPENCLAW = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nStep {}\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
TRAILERS = {
    "openclaw": lambda number: user(OPENCLAW.format(number)),
    "unchanging": lambda number: user("Keep going until the work is done."),
    "ever new": lambda number: user(f"{'abcdefghijklmnopqrstuvwxyz'[number] * 5} {number}"),
    "system": lambda number: system(f"It is step {number}."),
}


def step(number):
    return [assistant(None, call(f"c{number}")), result(f"c{number}", words(400, number))]


@pytest.mark.parametrize("format", DIALECTS)
@pytest.mark.parametrize("kind", TRAILERS)
def test_it_is_neither_an_edit_nor_the_request(vm, format, kind):
    dialect, history, prompts = DIALECTS[format], [system(), user(TASK)], []
    session = vm.session("s", budget=4_000, format=format)
    for number in range(20):
        trailer = TRAILERS[kind](number)
        prompts.append(prompt := session.assemble(dialect.write([*history, trailer])))
        dialect.assert_sendable(prompt, 4_000)
        sent = list(map(text_of, dialect.read(prompt.messages)))
        assert sent[-1].endswith(trailer["content"]) and any(TASK in each for each in sent)
        history += step(number)

    # That an unknown harness drops it shows only with the second request.
    settled = prompts[1 if kind == "openclaw" else 2 :]
    assert {prompt.cache_break for prompt in settled} == {None, "overflow"}
    assert session.history() == dialect.write(history[:-2])
    assert [session.prompt_at(prompt.turn) for prompt in prompts] == prompts


def test_it_may_share_a_message_with_the_results(vm):
    dialect, history = DIALECTS["anthropic"], [user(TASK)]
    session = vm.session("s", format="anthropic")
    for number in range(4):
        *earlier, last = dialect.write(history := history + step(number))
        last = last | {"content": [*last["content"], text(OPENCLAW.format(number))]}
        prompt = session.assemble([*earlier, last])
        assert session.assemble([*earlier, last]) == prompt and prompt.cache_break is None
        # The cache mark is on what the next request repeats.
        marked, trailer = prompt.messages[-1]["content"]
        assert "cache_control" in marked and trailer == text(OPENCLAW.format(number))


def test_a_message_that_stays_is_the_users_after_all(vm):
    session, history = vm.session("s", budget=4_000), [user(TASK)]
    for number in range(3):
        session.assemble([*(history := history + step(number)), user(f"Step {number} is due.")])
    history += [*step(3), user(new_task := words(90, "new task"))]
    for number in range(4, 20):
        prompt = session.assemble(history)
        assert_sendable(prompt, 4_000)
        assert any(new_task in text_of(message) for message in prompt.messages)
        history += step(number)

    assert session.history() == history[:-2]


def test_a_last_message_that_the_user_rewrites_is_an_edit(vm):
    session, opening = vm.session("s"), [user("Hi."), assistant("Hello.")]
    session.assemble([*opening, user("Book a table for two.")])
    prompt = session.assemble(history := [*opening, user("Book a table for three.")])

    assert prompt.cache_break == "branch" and session.history() == history


def test_another_process_knows_it(redis_url, namespace):
    history = [user(TASK)]
    for number in range(4):
        with ClawVM(redis_url, namespace=namespace) as vm:
            prompt = vm.session("s").assemble([*history, TRAILERS["ever new"](number)])
        history += step(number)

    assert prompt.cache_break is None


def test_erasing_a_message_that_was_first_taken_for_one_erases_that_copy_too(vm):
    session, history = vm.session("s"), [user(TASK)]
    for number in range(3):
        session.assemble([*(history := history + step(number)), user("Keep going.")])
    first = session.assemble(history := [*history, *step(3), user("My PIN is 4711.")])
    session.assemble(history := [*history, *step(4)])
    page = max(int(hit.page_id[1:]) for hit in session.recall("4711").hits)
    session.memory.erase(f"m{page}")

    assert "4711" in text_of(first.messages[-1])
    assert text_of(session.prompt_at(first.turn).messages[-1]) == "[erased]"


def test_a_large_paste_is_never_guessed_to_be_one(vm):
    session, history = vm.session("s", budget=4_000, oversize="page"), [user(TASK)]
    for number in range(3):
        session.assemble([*(history := history + step(number)), user("Keep going.")])

    assert_sendable(session.assemble([*history, *step(3), user(words(9_000))]), 4_000)
