"""The ways in which a harness holds, edits and ends its history."""

import json

import pytest

from clawvm import AccessDeniedError, ClawVM, InvalidInputError
from tests.support.contract import apart, assert_contract, assert_same_request, notes_of, shown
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


def test_a_harness_may_keep_the_prompt_and_append_to_it(vm):
    expected = play(vm.session("full", budget=3_000), agent_history(40), 3_000)
    session, kept = vm.session("kept", budget=3_000), opening()

    for number, twin in enumerate(expected):
        prompt = session.assemble(kept)
        assert_same_request(prompt, twin)
        kept = json.loads(json.dumps(prompt.messages)) + step(number)

    assert notes_of(kept)
    assert session.history() == agent_history(40)


def test_a_harness_may_keep_the_prompts_tools_too(vm):
    session = vm.session("s", budget=3_000)
    first = session.assemble(opening(), tools=[tool()])

    second = session.assemble(first.messages + step(0), tools=first.tools)

    assert (second.tools, second.cache_break) == (first.tools, None)


def test_a_kept_prompt_may_get_a_new_system_text(vm):
    session, history = vm.session("s", budget=3_000), agent_history(30)
    kept = session.assemble(history).messages

    session.assemble([system("It is noon."), *kept[1:], *step(30)])

    assert session.history() == [system("It is noon."), *history[1:], *step(30)]


def test_a_retry_from_the_kept_prompt_stores_nothing_twice(vm):
    session, history = vm.session("s", budget=3_000), agent_history(30)
    sent = session.assemble(history).messages + step(30, 1_200)
    first = session.assemble(sent)

    again = session.assemble(sent)

    assert again.turn == first.turn
    assert session.history() == history + step(30, 1_200)


def test_a_message_that_looks_like_a_note_is_an_ordinary_message(vm):
    note = notes_of(vm.session("other", budget=3_000).assemble(agent_history(30)).messages)[0]
    session, history = vm.session("s", budget=8_000), [*opening(), assistant("Paste it."), note]

    assert session.assemble(history).messages == history
    assert session.history() == history


def test_clawvm_may_hold_the_history(vm):
    expected = play(vm.session("full", budget=3_000), agent_history(30), 3_000, [tool()])
    session, new = vm.session("held", budget=3_000), opening()

    for number, twin in enumerate(expected):
        session.append(new)
        assert_same_request(session.assemble(tools=[tool()]), twin)
        new = step(number)

    assert session.history() == agent_history(30)


def test_an_append_happens_once_per_key(vm):
    session = vm.session("s", budget=3_000)

    for key in ("first", "first", "second", "first", None, None):
        session.append([user("Again.")], key=key)

    assert session.history() == [user("Again.")] * 4


def test_an_edit_starts_a_branch_that_hides_the_abandoned_part(vm):
    session = vm.session("s", budget=3_000)
    abandoned = [assistant("ABANDONED reply"), user("ABANDONED ask"), system("ABANDONED rule")]
    before = play(session, agent_history(20) + abandoned, 3_000)[-1]
    history = [*agent_history(20), assistant("Another reply."), user("Another ask.")]

    prompts = [session.assemble(history)]
    for number in range(20, 40):
        history += step(number)
        prompts.append(session.assemble(history))

    assert prompts[0].cache_break == "branch"
    assert not any("ABANDONED" in shown(prompt.messages) for prompt in prompts)
    assert session.history() == history
    assert_same_request(session.prompt_at(before.turn), before)


def test_a_shortened_history_brings_back_its_own_ask(vm):
    session = vm.session("s", budget=3_000)
    history = opening() + [message for number in range(40) for message in exchange(number)]
    play(session, history, 3_000)

    prompt = session.assemble(history[:6])

    assert_contract(prompt, history[:6], 3_000)
    assert "question 39?" not in shown(prompt.messages)
    assert session.history() == history[:6]


def test_an_old_message_edited_in_place_is_noticed(vm):
    session, history = vm.session("s", budget=20_000), agent_history(5)
    session.assemble(history)
    history[3]["content"] = "[redacted]"
    history[4]["tool_calls"][0]["function"]["arguments"] = "{}"

    assert session.assemble(history).messages == history
    assert session.history() == history


def test_compact_repacks_the_same_input(vm):
    session, history = vm.session("s", budget=8_000), agent_history(21)
    before = session.assemble(history)
    assert before.messages == history

    session.compact()
    prompt = session.assemble(history)

    assert_contract(prompt, history, 8_000)
    assert (prompt.turn, prompt.repack) == (2, "compact")
    assert prompt.tokens < before.tokens
    assert session.assemble(history).turn == 2


@pytest.mark.parametrize("resent", [True, False], ids=["resent", "started afresh"])
def test_reset_hides_earlier_messages(vm, resent):
    session = vm.session("s", budget=3_000)
    old = [system(), user("EARLIER ask"), assistant(None, call("a")), result("a", "EARLIER result")]
    before = session.assemble(old)

    session.reset()
    history = [*(old if resent else [system()]), user("A new topic.")]
    prompts = [session.assemble(history)]
    for number in range(20):
        history += step(number)
        prompts.append(session.assemble(history))
        assert_contract(prompts[-1], history, 3_000)

    assert prompts[0].cache_break
    assert not any("EARLIER" in shown(prompt.messages) for prompt in prompts)
    assert_same_request(session.prompt_at(1), before)


def test_a_new_conversation_may_end_as_the_one_before_the_reset_did(vm):
    session, ending = vm.session("s", budget=3_000), [assistant("Shall I?"), user("Yes, go on.")]
    session.assemble([system(), user("Refund order 17."), *ending])
    session.reset()
    history = [system(), user("Cancel order 18."), *ending]

    assert_contract(session.assemble(history), history, 3_000)


@pytest.mark.parametrize("asks", [1, 2, 3])
@pytest.mark.parametrize("steps", [[], step(0)], ids=["answered at once", "with a tool step"])
def test_a_job_can_be_run_again_after_each_reset(vm, asks, steps):
    session, job = vm.session("s"), [system(), *(user(f"Part {n}.") for n in range(asks))]
    for _ in range(3):
        assert apart(session.assemble(job).messages)[-asks:] == job[1:]
        assert session.history() == job
        session.assemble(job + steps)
        session.reset()


def test_an_edit_behind_a_reset_does_not_undo_it(vm):
    session, history = vm.session("s", budget=3_000), agent_history(3, tokens=20)
    session.assemble(history)
    session.reset()
    history[3] = result("call_0", "[cleared]")

    prompt = session.assemble([*history, user("A new topic.")])

    assert apart(prompt.messages)[-1] == user("A new topic.")
    assert "result 1" not in shown(prompt.messages)


def test_reset_keeps_later_system_messages(vm):
    session = vm.session("s", budget=3_000)
    history = [*opening(), system("Answer in Norwegian."), *step(0)]
    session.assemble(history)

    session.reset()
    prompt = session.assemble([*history, user("A new topic.")])

    assert prompt.repack == "reset"
    assert_contract(prompt, [*history, user("A new topic.")], 3_000)


def test_a_closed_session_can_be_reopened(vm):
    session, history = vm.session("s", budget=3_000), agent_history(20)
    session.assemble(history)
    session.close()

    reopened = vm.session("s", budget=3_000)

    assert reopened.history() == history
    assert reopened.assemble(history + step(20)).turn == 2


@pytest.mark.parametrize("turn", [0, -1, 2, "1"])
def test_a_turn_that_never_was_has_no_prompt(vm, turn):
    session = vm.session("s", budget=3_000)
    session.assemble(opening())

    with pytest.raises(InvalidInputError):
        session.prompt_at(turn)


def test_sessions_and_namespaces_share_nothing(vm, redis_url, namespace):
    ids = ["a", "a:b", "{a}", "a:snapshot", "a%3Ab", "a*", "A", "å b"]
    for session_id in ids:
        vm.session(session_id, budget=3_000).assemble([user(f"I am {session_id}")])
    same, other = (ClawVM(redis_url, namespace=name) for name in (namespace, f"{namespace}-2"))

    for session_id in ids:
        assert same.session(session_id, budget=3_000).history() == [user(f"I am {session_id}")]
        assert other.session(session_id, budget=3_000).history() == []
    same.close()
    other.close()


USES = {
    "assemble": lambda session: session.assemble(opening()),
    "append": lambda session: session.append([user("Hello.")]),
    "history": lambda session: session.history(),
    "prompt_at": lambda session: session.prompt_at(1),
    "memory_read": lambda session: read_text(session, "m1"),
    "compact": lambda session: session.compact(),
    "reset": lambda session: session.reset(),
    "close": lambda session: session.close(),
}


@pytest.mark.parametrize("stranger", ["bob", None])
@pytest.mark.parametrize("use", USES)
def test_a_session_belongs_to_its_first_user(vm, stranger, use):
    history = [user(f"PRIVATE {words(20)}")]
    owner = vm.session("s", user="ann", budget=3_000)
    owner.assemble(history)
    session = vm.session("s", user=stranger, budget=3_000)

    with pytest.raises(AccessDeniedError) as caught:
        USES[use](session)

    assert "PRIVATE" not in str(caught.value)
    assert owner.history() == history
    assert owner.assemble(history).turn == 1


def test_a_reset_also_hides_the_reply_that_had_not_yet_been_stored(vm):
    session, history = vm.session("s"), [user("first")]
    session.assemble(history)
    history.append(assistant("the old reply"))
    session.reset()

    prompt = session.assemble([*history, user("second")])

    assert "old reply" not in str(prompt.messages)
    assert apart(prompt.messages)[-1] == user("second")


def test_hidden_messages_stay_hidden_when_only_some_are_sent_again(vm):
    session = vm.session("s")
    history = [user("q"), assistant("a"), user("secret"), assistant("c"), user("d")]
    session.assemble(history)
    session.reset()

    prompt = session.assemble([*history[2:4], user("new")])

    assert "secret" not in str(prompt.messages)
    assert apart(prompt.messages)[-1] == user("new")


def test_a_reminder_that_repeats_is_pinned_once(vm):
    session, history, reminder = vm.session("s", budget=2_000), [], system(words(60))
    for turn in range(60):
        history += [user(f"step {turn}"), reminder]
        assert reminder in session.assemble(history).messages
        history.append(assistant("done"))
