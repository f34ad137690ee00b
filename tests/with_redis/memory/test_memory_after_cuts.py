"""Memory stays in the request, and stays true, when the history is edited or laid out anew."""

import pytest

from tests.support.histories import assistant, user, words
from tests.support.memory import model_calls
from tests.support.replicas import replica

CHAT = [user("Hi"), assistant("Hello."), user("Go on."), assistant("Yes."), user("Order food.")]
CUTS = {
    "edit": [*CHAT[:4], user("Order lunch.")],
    "earlier edit": [*CHAT[:2], user("Stop.")],
    "first edit": [user("Hey")],
    "regenerated reply": [*CHAT[:3], assistant("Sure."), CHAT[4]],
    "shortened": CHAT[:1],
    "trimmed": CHAT[2:],
}
REPLACED = "user:diet as shown above no longer holds: it is replaced by v2"


def text(prompt):
    return str(prompt.messages)


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
@pytest.mark.parametrize("cut", CUTS)
def test_pages_written_in_mid_session_outlast_a_cut(vm, redis_url, namespace, format, cut):
    session = vm.session("s", user="u1", format=format)
    session.assemble(CHAT[:1])
    vm.user("u1").append("diet", "Allergic to nuts.")
    session.assemble(CHAT[:3])
    session.memory.append("table", "Seats six.")
    before = session.assemble(CHAT)
    with replica(redis_url, namespace) as other:
        after = other.session("s", user="u1", format=format).assemble(CUTS[cut])
    assert text(after).count("nuts") == text(after).count("Seats six") == 1
    assert CUTS[cut][-1]["content"] in str(after.messages[-1])
    assert session.prompt_at(before.turn).messages == before.messages
    assert session.prompt_at(after.turn).messages == after.messages


def test_an_edit_of_the_last_message_changes_nothing_before_it(vm):
    vm.user("u1").append("diet", "Allergic to nuts.")
    session = vm.session("s", user="u1")
    before, after = session.assemble(CHAT), session.assemble(CUTS["edit"])
    assert "nuts" in text(after) and after.messages[:-1] == before.messages[:-1]


def test_a_page_written_in_mid_session_outlasts_repacks_among_many_shorter_ones(vm):
    with vm.user("u1").transaction() as tx:
        for number in range(100):
            tx.create(f"p{number}", words(3, number))
    session, history = vm.session("s", user="u1", budget=2_000), CHAT[:1]
    session.assemble(history)
    vm.user("u1").append("diet", f"Allergic to nuts. {words(60)}")
    for boundary in (lambda: None, session.compact, session.reset, session.compact):
        boundary()
        history = [*history, assistant("Yes."), user("Go on.")]
        assert "nuts" in text(session.assemble(history))


@pytest.mark.parametrize(
    ("first", "correct"),
    [
        ("Eats beef.", lambda memory: memory.replace("diet", "Eats tofu.", version=1)),
        ({"eats": "beef"}, lambda memory: memory.merge("diet", {"eats": "tofu"}, version=1)),
    ],
    ids=["replace", "merge"],
)
@pytest.mark.parametrize("type", ["preference", "plan"])
def test_a_corrected_page_is_marked_as_replaced_until_a_repack_drops_it(vm, first, correct, type):
    vm.user("u1").create("diet", first, type=type)
    session = vm.session("s", user="u1")
    before = session.assemble(CHAT[:1])
    correct(vm.user("u1"))
    for history in (CHAT[:3], CUTS["earlier edit"]):
        prompt = session.assemble(history)
        assert prompt.messages[: len(before.messages)] == before.messages
        notice, _, current = prompt.messages[-1]["content"].partition(REPLACED)
        assert "tofu" in current and "beef" not in notice + current
        assert text(prompt).count(REPLACED) == 1 and not prompt.faults
    session.compact()
    repacked = text(session.assemble(history))
    assert "tofu" in repacked and "beef" not in repacked and "no longer" not in repacked


@pytest.mark.parametrize("sent", [False, True], ids=["new result", "earlier result"])
def test_a_page_that_the_model_only_read_is_marked_too(vm, sent):
    with vm.user("u1").transaction() as tx:
        tx.create("diet", "Eats beef.")
        for number in range(300):
            tx.create(f"p{number}", words(30, number))
    session = vm.session("s", user="u1", budget=8_000)
    assert "user:diet" not in text(session.assemble(CHAT))
    history = [*CHAT, *model_calls(session, "memory_read", page="user:diet")]
    if sent:
        session.assemble(history)
    vm.user("u1").replace("diet", "Eats tofu.", version=1)
    assert REPLACED in session.assemble(history).messages[-1]["content"]


def test_an_append_does_not_withdraw_what_the_page_said(vm):
    vm.user("u1").create("diet", "Eats beef.")
    session = vm.session("s", user="u1")
    session.assemble(CHAT[:1])
    vm.user("u1").append("diet", "Eats tofu.")
    request = text(session.assemble(CHAT[:3]))
    assert "tofu" in request and "no longer" not in request


def test_an_archived_page_stays_withdrawn_and_comes_back_once_if_written_again(vm):
    memory, session = vm.user("u1"), vm.session("s", user="u1")
    memory.create("diet", "Eats beef.")
    session.assemble(CHAT[:1])
    memory.archive("diet", version=1)
    for history in (CHAT[:3], CUTS["earlier edit"]):
        assert text(session.assemble(history)).count("no longer holds") == 1
    memory.append("diet", "Eats tofu.")
    assert text(session.assemble(CHAT)).count("tofu") == 1
    session.compact()
    assert "beef" not in text(session.assemble(CHAT))
