"""What a reset hid or an erasure removed stays so when the harness sends it again."""

import pytest

from tests.support.contract import apart, shown
from tests.support.histories import assistant, call, read_text, result, user
from tests.support.replicas import replica

OLD = [user("Hi"), assistant("Hello."), user("It is swordfish."), assistant("Noted."), user("Bye.")]
ASK = user("What was it?")


@pytest.mark.parametrize(
    "between",
    [[[user("A new topic.")]], [[user("Hi")]], [[user("One.")], None, [user("Two.")]]],
    ids=["another conversation", "one that opens alike", "two, and a second reset"],
)
@pytest.mark.parametrize(
    "again",
    [OLD, OLD[2:], [user("Hey"), *OLD[1:]], [*OLD, assistant("Bye, swordfish.")]],
    ids=["whole", "trimmed", "edited", "with its last reply"],
)
def test_a_reset_holds_after_other_conversations(vm, redis_url, namespace, between, again):
    session = vm.session("s")
    session.assemble(OLD)
    session.reset()
    for history in between * 2:
        session.assemble(history) if history else session.reset()

    with replica(redis_url, namespace) as other:
        for each in (session, other.session("s")):
            prompt = each.assemble([*again, ASK])
            assert apart(prompt.messages)[-1] == ASK
            assert "swordfish" not in shown(prompt.messages)
            assert each.recall("swordfish").status == "no_match"
            each.assemble(between[-1])


def test_a_conversation_since_the_reset_may_come_back(vm):
    session = vm.session("s")
    session.assemble(OLD)
    session.reset()
    new = [user("Plan a trip."), assistant("Where to?"), user("Oslo."), assistant("When?"), ASK]
    for history in (new, [*OLD, ASK]):
        session.assemble(history)

    assert session.assemble(new).messages == new


def test_a_new_conversation_may_repeat_the_old_one_turn_by_turn(vm):
    session = vm.session("s")
    session.assemble(OLD)
    session.reset()

    for length in (1, 3, 5):
        assert session.assemble(OLD[:length]).messages[-length:] == OLD[:length]
    edited = [user("Hey"), *OLD[1:]]
    assert session.assemble(edited).messages == edited


PAID = [
    user("Pay with 4111-1111."),
    assistant("Paying with 4111-1111.", call("a")),
    result("a", "Charged 4111-1111."),
    assistant("Done."),
    user("Thanks."),
]


@pytest.mark.parametrize("at", [0, 1, 2])
def test_new_text_at_an_erased_place_is_new_text(vm, at):
    session = vm.session("s")
    session.assemble(PAID)
    session.memory.erase(f"m{at + 1}")
    history = list(PAID)
    history[at] = PAID[at] | {"content": PAID[at]["content"].replace("4111", "XXXX")}

    assert session.assemble(history).messages == history


def test_an_erased_message_stays_erased_however_it_comes_back(vm):
    session, history = vm.session("s"), [user("Hello."), assistant("Yes?"), *PAID]
    session.assemble(history)
    for page in ("m3", "m4", "m5"):
        session.memory.erase(page)
    erased = session.assemble(history)
    edited = [user("Good morning."), *history[1:]]

    assert session.assemble(erased.messages).turn == erased.turn
    prompt = session.assemble(edited)
    assert prompt.messages == [edited[0], *erased.messages[1:]]
    assert session.assemble(edited).cache_break is None
    assert "4111" not in str(session.history())


def test_memory_read_sees_the_history_of_its_own_request(vm):
    bob, alice, pages = vm.session("s"), vm.session("s"), ("m1", "m2")
    bob.assemble([user("My account is bob_17.")])
    alice.assemble([user("My account is alice_99."), assistant("OK."), user("Thanks.")])

    for session, own, other in ((alice, "alice_99", "bob_17"), (bob, "bob_17", "alice_99")):
        search = assistant(None, call("r", "memory_read", query="account"))
        read = str([session.handle_tool_calls(search), *(read_text(session, p) for p in pages)])
        assert own in read and other not in read


@pytest.mark.parametrize("opening", ["Hello.", "Good morning."], ids=["retried", "edited"])
def test_an_erased_request_stays_erased_when_it_is_retried(vm, opening):
    session = vm.session("s")
    session.assemble([user("Hello."), assistant("Yes?"), PAID[0]])
    session.memory.erase("m3")

    prompt = session.assemble([user(opening), assistant("Yes?"), PAID[0]])

    assert "4111" not in shown([*prompt.messages, *session.history()])
