"""A harness that sends only the latest part of its history keeps one conversation."""

import pytest

from tests.support.contract import assert_contract, extends, shown
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, result, system, user
from tests.support.replicas import replica


def chat(turns):
    pairs = ([user(f"Question item_{n}?"), assistant(f"Answer {n}.")] for n in range(turns))
    return [message for pair in pairs for message in pair][:-1]


def tool_loop(steps):
    pairs = (
        [assistant(f"Step {n}.", call(f"c{n}")), result(f"c{n}", f"item_{n}")] for n in range(steps)
    )
    return [user("Fix the build."), *(message for pair in pairs for message in pair)]


WINDOWS = {
    "the last 7": lambda history: history[-7:],
    "the last 8": lambda history: history[-8:],
    "the first and the last 6": lambda history: history[:1] + history[1:][-6:],
    "halved when full": lambda history: history[max(0, (len(history) - 6) // 6 * 6) :],
}


@pytest.mark.parametrize("history_of", [chat, tool_loop])
@pytest.mark.parametrize("window", WINDOWS)
def test_a_window_is_the_whole_conversation(vm, window, history_of):
    session, previous = vm.session("s"), None
    for turns in range(1, 20):
        history = history_of(turns)
        prompt = session.assemble([system(), *WINDOWS[window](history)])
        assert prompt.messages == [system(), *history]
        assert not previous or extends(prompt, previous)
        previous = prompt

    assert session.recall("item_1").hits[0].page_id in ("m3", "m5")


@pytest.mark.parametrize("size", [6, 7, 8])
@pytest.mark.parametrize("format", DIALECTS)
def test_a_window_is_recognised_in_each_format_and_process(redis_url, namespace, format, size):
    for steps in range(1, 9):
        history = DIALECTS[format].write(tool_loop(steps))
        with replica(redis_url, namespace) as vm:
            session = vm.session("s", format=format)
            session.assemble(history[-size:])
            assert session.history() == history


def test_rules_and_the_task_outlast_the_window(vm):
    session = vm.session("s", budget=1_500)
    for steps in range(1, 60):
        history = [system(), *tool_loop(steps)]
        history[6:6] = [system("Answer in Norwegian.")] if steps > 2 else []
        assert_contract(session.assemble(history[-9:]), history, 1_500)
    assert session.history() == history


def test_a_retry_and_an_edit_within_a_window(vm):
    session = vm.session("s")
    for turns in range(1, 12):
        prompt = session.assemble(chat(turns)[-11:])
    assert session.assemble(chat(11)[-11:]) == prompt

    edited = [*chat(11)[:-1], user("Something else?")]
    assert session.assemble(edited[-11:]).messages == edited


@pytest.mark.parametrize(
    "change",
    [
        lambda history: history[:2] + history[4:],
        lambda history: [user("Question?"), *history[1:]],
        lambda history: [history[-1], assistant("Another chat."), user("Yes.")],
    ],
    ids=["a deleted exchange", "a reworded opening", "another chat that opens with our last words"],
)
def test_an_edit_is_not_taken_for_a_window(vm, change):
    session = vm.session("s")
    session.assemble(chat(8))
    edited = [*change(chat(8)), assistant("So."), user("Next.")]

    assert shown(session.assemble(edited).messages) == shown(edited)
    assert session.history() == edited


@pytest.mark.parametrize("page", ["m9", "m10"])
def test_an_erased_message_slides_out_like_any_other(vm, page):
    session = vm.session("s")
    for turns in range(1, 15):
        session.assemble(chat(turns)[-9:])
        if turns == 7:
            session.memory.erase(page)

    assert len(session.history()) == len(chat(14))
    assert shown(session.history()).count("[erased]") == 1


def test_a_small_window_with_a_reminder_that_is_not_kept(vm):
    session = vm.session("s")
    for turns in range(1, 10):
        session.assemble([*chat(turns)[-5:], system(f"It is turn {turns}.")])

    assert session.history() == chat(9)


MENU = [user("Show me the menu."), assistant("1 to pay, 2 to leave."), user("1")]


@pytest.mark.parametrize(
    "requests",
    [
        [[system("For Bob."), *MENU, assistant("Paid."), user("Thanks.")]],
        [[system("For Ann."), *MENU]],
        [None, [system("For Ann."), *MENU, assistant("Paid."), user("Thanks.")]],
    ],
    ids=["other system text", "nothing new", "it opened so before"],
)
def test_a_few_common_words_do_not_join_two_chats(vm, requests):
    session = vm.session("s")
    if requests[0] is None:
        session.assemble([system("For Ann."), MENU[0]])
    session.assemble([system("For Ann."), user("I am Ann."), assistant("Hello."), *MENU])

    assert session.assemble(requests[-1]).messages == requests[-1]
