"""Rules, notes and memory take the shape of the caller's request."""

import copy
from itertools import pairwise

import pytest

from tests.support.contract import assert_same_request, text_of
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, result, system, user, words

ALTERNATING = {("user", "assistant"), ("assistant", "user")}
WITH_TOOLS = ALTERNATING | {("assistant", "tool"), ("tool", "assistant")}


def roles(messages):
    return [message["role"] for message in messages]


def chat_step(number):
    return [assistant(words(150, number)), user(f"Question {number}. {words(100, number)}")]


def tool_step(number):
    return [assistant(None, call(f"c{number}")), result(f"c{number}", words(250, number))]


@pytest.mark.parametrize("keeps", [False, True], ids=["whole history", "kept prompt"])
@pytest.mark.parametrize("step", [chat_step, tool_step])
@pytest.mark.parametrize("format", DIALECTS)
def test_roles_follow_as_the_callers_did(vm, format, step, keeps):
    dialect, session = DIALECTS[format], vm.session("s", user="u", budget=2_000, format=format)
    vm.shared.create("rule", "Ask before deleting.", type="constraint")
    history = dialect.write([user("Tidy up.")])
    opening, given = ([system("Be brief.")], None) if format == "openai" else ([], "Be brief.")
    history = kept = opening + history
    prompts = []
    for number in range(20):
        if number % 3 == 0:
            vm.user("u").append("notes", f"Fact {number}.")
        prompts.append(prompt := session.assemble(kept if keeps else history, system=given))
        dialect.rules.validate(prompt.request)
        assert str(prompt.request).count("Ask before deleting.") == 1
        assert f"Fact {number // 3 * 3}." in str(prompt.messages)
        if format == "anthropic":
            assert set(pairwise(roles(prompt.messages))) <= ALTERNATING
        else:
            first, *rest = roles(dialect.read(prompt.messages, prompt.system))
            assert first == "system" and set(pairwise(rest)) <= WITH_TOOLS
        assert session.history() == history
        new = dialect.write(step(number))
        history, kept = history + new, copy.deepcopy(prompt.messages) + new
        given = copy.deepcopy(prompt.system) if keeps else given

    assert sum(bool(prompt.repack) for prompt in prompts) > 1
    assert all(prompt.repack or not prompt.cache_break for prompt in prompts)
    for prompt in prompts:
        assert_same_request(session.prompt_at(prompt.turn), prompt)


def test_memory_ends_before_the_users_words_and_keeps_their_fields(vm):
    vm.user("u").create("notes", "Prefers tea.")

    (sent,) = vm.session("s", user="u").assemble([user("Hello.") | {"name": "ann"}]).messages

    assert sent["name"] == "ann"
    assert text_of(sent).endswith("Prefers tea.\n\n[ClawVM: end]\n\nHello.")


@pytest.mark.parametrize("after", ["user", "assistant"])
def test_a_later_system_message_keeps_roles_alternating_around_it(vm, after):
    later = [system("Answer in French.")]
    history = [user("Hello."), *(later if after == "assistant" else []), assistant("Bonjour.")]
    history += [*(later if after == "user" else []), user("Go on.")]
    history += [message for number in range(20) for message in chat_step(number)]

    sent = roles(vm.session("s", budget=2_000).assemble(history).messages)

    assert sent.count("system") == 1
    assert set(pairwise(role for role in sent if role != "system")) <= ALTERNATING


def test_memory_does_not_come_after_a_reply_that_the_model_is_to_continue(vm):
    session, history = vm.session("s", user="u"), [user("Name a drink.")]
    session.assemble(history)
    vm.user("u").create("notes", "Prefers tea.")

    prompt = session.assemble([*history, assistant("A cup of")])

    assert roles(prompt.messages) == ["user", "assistant"]
    assert "Prefers tea." in text_of(prompt.messages[0]) and prompt.cache_break == "shape"


def test_the_notes_on_both_sides_of_the_request_join_it_with_no_spacer(vm):
    history = [user("Hello."), *(each for number in range(8) for each in chat_step(number))]
    history += [assistant("Yes?"), user(task := f"Tidy up. {words(40)}")]
    history += [each for number in range(12) for each in tool_step(number)]

    first, *rest = vm.session("s", budget=2_000).assemble(history).messages

    assert f"\n\n[ClawVM: end]\n\n{task}\n\n[ClawVM: m20-" in text_of(first)
    assert all(message in history for message in rest)
