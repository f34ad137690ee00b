"""A request can show any page of a scope that is too large to weigh whole."""

import pytest

from clawvm import ClawVM
from tests.support.contract import shown
from tests.support.histories import assistant, system, user
from tests.support.memory import first_request

OLD = "The spare key is under the walrus statue."
ASK = "Where is the spare key?"


def bury(memory):
    with memory.transaction() as tx:
        for number in range(400):
            tx.create(f"order-{number}", f"Order {number} was delivered on time.")


@pytest.mark.parametrize("scope", ["user", "shared", "session"])
def test_an_old_page_is_shown_when_it_bears_on_the_request(vm, redis_url, namespace, scope):
    session = vm.session("s", user="ann", budget=4_000)
    memory = {"user": vm.user("ann"), "shared": vm.shared, "session": session.memory}[scope]
    memory.create("old", OLD)
    bury(memory)
    messages = [system(), user("Good morning.")]
    assert OLD not in shown(session.assemble(messages).messages)

    messages += [assistant("Hello."), user(ASK)]
    prompt = session.assemble(messages)
    assert OLD in shown(prompt.messages) and prompt.cache_break is None
    assert (
        shown(session.assemble([*messages, assistant("Hm."), user(ASK)]).messages).count(OLD) == 1
    )

    with ClawVM(redis_url, namespace) as cold:
        session = cold.session("s", user="ann")
        session.compact()
        assert OLD in shown(session.assemble(messages).messages)


def test_what_is_found_is_current_and_the_users_own(vm):
    memory = vm.user("ann")
    for page in ("moved", "erased", "archived"):
        memory.create(page, f"{OLD} ({page})")
    bury(memory)
    bury(vm.user("bob"))
    assert first_request(vm.session("a", user="ann"), ASK).count(OLD) == 3
    memory.replace("moved", "The spare key is in Łódź.", version=1)
    memory.erase("erased")
    memory.archive("archived", version=1)
    with memory.transaction() as tx:
        for number in range(400):
            tx.append(f"order-{number}", "Paid.")
    request = first_request(vm.session("b", user="ann"), ASK)
    assert "in Łódź" in request and OLD not in request
    assert "Łódź" not in first_request(vm.session("c", user="bob"), ASK)


def test_a_word_that_most_pages_hold_brings_in_none(vm):
    bury(vm.user("ann"))
    session, messages = vm.session("s", user="ann", budget=4_000), [user("Good morning.")]
    before = shown(session.assemble(messages).messages).count("[user:")
    prompt = session.assemble([*messages, assistant("Hello."), user("Was it delivered?")])
    assert shown(prompt.messages).count("[user:") == before
