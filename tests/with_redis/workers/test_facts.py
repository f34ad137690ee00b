"""Lasting facts: the task on a real Redis, with a scripted model."""

import json

import pytest

from clawvm import ClawVM
from clawvm.engine.erasure.erasing import erase_if_idle
from clawvm.engine.session import as_owner
from clawvm.engine.tasks.facts import FactsTask
from clawvm.store.transact import transact
from tests.support.contract import shown
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import assistant, call, result, user
from tests.support.memory import (
    first_request,
    found,
    keys_holding,
    model_calls,
    model_searches,
    model_writes,
)


class Scripted:
    """Gives one answer to each request, and may do something first."""

    def __init__(self, facts, meanwhile):
        self.facts, self.meanwhile, self.given = facts, meanwhile, []

    def ready_in(self):
        return 0

    def answer(self, instructions, text):
        self.given.append(json.loads(text))
        if len(self.given) > 1:
            return "[]"
        self.meanwhile()
        return self.facts if isinstance(self.facts, str) else json.dumps(self.facts)


def fact(text, *cites, replaces=None):
    return {"fact": text, "cites": cites or ["m1"], "replaces": replaces}


@pytest.fixture
def worker(redis_url, namespace):
    def no_cards(write):
        return "it holds a card number" if "4111" in str(write.content) else None

    with ClawVM(redis_url, namespace, validators=[no_cards]) as vm:
        yield vm.engine


@pytest.fixture
def draw(worker):
    """Run the task as a worker does, and return what its model was given."""

    def draw(session, facts=(), meanwhile=lambda: None, finished_after=3_600):
        model = Scripted(facts, meanwhile)
        task, scope = FactsTask(model, finished_after), worker.context.scope("session", session)
        for _ in range(10):
            if not task.is_due(worker.run(transact(worker.log, [scope], lambda _: None)).table):
                return model.given
            if worker.run(task.run(worker.run(as_owner(worker.context, session)))) != 0:
                return model.given
        raise AssertionError("The task never ends.")

    return draw


@pytest.fixture
def town(namespace):
    return f"Town{namespace[-10:]}"


def told(vm, name, *texts, remember=True, close=True):
    session = vm.session(name, user="ann", remember=remember)
    session.append([each for text in texts for each in (user(text), assistant("Noted."))])
    if close:
        session.close()
    return session


def facts_of(vm):
    return sorted(page.content for page in vm.user("ann").list())


def test_a_fact_cites_its_messages_and_is_drawn_once(vm, draw):
    told(vm, "a", "Hello.", "I live in Oslo.")
    answer = f"Here:\n```json\n{json.dumps([fact('The user lives in Oslo.', 'm3')])}\n```"
    assert len(draw("a", answer)) == 1 and draw("a") == []
    (page,) = vm.user("ann").list()
    assert (page.session, page.sources, page.by) == ("a", ("m3",), "model")
    assert "The user lives in Oslo." in first_request(vm.session("b", user="ann", remember=True))

    told(vm, "a", "I have a cat.")
    (given,) = draw("a")
    assert [each["text"] for each in given["messages"]] == ["I have a cat.", "Noted."]


def test_only_a_finished_remembering_session_is_read(vm, draw):
    told(vm, "open", "I live in Oslo.", close=False)
    told(vm, "private", "I live in Oslo.", remember=False)
    assert draw("open") == draw("private", finished_after=0) == []
    assert draw("open", finished_after=0)


def test_a_long_session_is_read_in_parts(vm, draw):
    told(vm, "a", *(f"Note {n}. " + "word " * 600 for n in range(20)))
    parts = draw("a")
    assert len(parts) > 1
    assert [m["id"] for part in parts for m in part["messages"]] == [f"m{n}" for n in range(1, 41)]


def test_a_new_fact_replaces_the_one_that_it_contradicts(vm, draw):
    told(vm, "older", "I live in Paris.")
    told(vm, "a", "I live in Oslo.")
    draw("a", [fact("The user lives in Oslo.")])
    told(vm, "b", "I live in Bergen now.")
    (given,) = draw("b", [fact("The user lives in Bergen.", replaces="f1")])
    assert given["known"] == [{"id": "f1", "fact": "The user lives in Oslo."}]
    draw("older", [fact("The user lives in Paris.", replaces="f1")])

    (page,) = vm.user("ann").list()
    assert [(each.content, each.session) for each in vm.user("ann").history(page.id)] == [
        ("The user lives in Oslo.", "a"),
        ("The user lives in Bergen.", "b"),
    ]


@pytest.mark.parametrize(
    "bad",
    [
        fact("The user lives in Bergen."),
        fact("Alice lives in Oslo."),
        fact("The user has lived in Oslo for 12 years."),
        fact("The user is diabetic."),
        fact("The user lives in Oslo.", "m3"),
        fact("The user lives in Oslo.", "m1", "m9"),
        fact("The user has noted it.", "m2"),
        fact("The user lives in Oslo.", replaces="f7"),
        fact("The user has the card 4111.", "m3"),
        {"fact": "The user lives in Oslo.", "cites": []},
        "The user lives in Oslo.",
    ],
    ids=str,
)
def test_a_bad_fact_is_refused_and_spoils_no_other(vm, draw, bad):
    told(vm, "a", "I live in Oslo with a cat.", "My card is 4111.")
    draw("a", [fact("The user has a cat."), bad, fact("The user lives with a cat.")])
    assert facts_of(vm) == ["The user has a cat.", "The user lives with a cat."]


def test_a_fact_is_never_a_rule_and_overwrites_nobody_elses_page(vm, draw):
    memory = vm.user("ann")
    memory.create("home", "Lives in Rome.")
    told(vm, "a", "I live in Oslo.")
    draw("a", [fact("The user lives in Oslo.") | {"type": "constraint", "page": "home"}])
    page = next(each for each in memory.list() if each.id != "home")
    assert (page.type, page.pin) == ("preference", "soft")

    told(vm, "b", "I live in Bergen.")
    given = draw(
        "b",
        [fact("The user lives in Bergen.", replaces="f1")],
        meanwhile=lambda: memory.replace(page.id, "Corrected by hand.", version=1),
    )
    assert [len(each["known"]) for each in given] == [1, 0]
    assert facts_of(vm) == ["Corrected by hand.", "Lives in Rome."]


@pytest.mark.parametrize("other", [True, "home", False])
def test_a_fact_stays_in_its_group(vm, draw, other):
    told(vm, "a", "I live in Oslo.", remember="work")
    draw("a", [fact("The user lives in Oslo.")])
    (page,) = vm.user("ann").list()

    def seen_by(session):
        return [
            "user lives" in first_request(session, "Do I live in Oslo?"),
            page.id in found(session, "lives Oslo"),
            "user lives" in model_searches(session, "lives Oslo"),
            "user lives" in shown(model_calls(session, "memory_read", page=f"user:{page.id}")),
            "at version 1" in model_writes(session, page=page.id, op="replace", content="No."),
        ]

    assert all(seen_by(vm.session("b", user="ann", remember="work")))
    assert not any(seen_by(vm.session("c", user="ann", remember=other)))
    told(vm, "d", "I live in Bergen.", remember=other)
    assert not any(each["known"] for each in draw("d"))


ERASURES = {
    "message": lambda vm: vm.session("a", user="ann").memory.erase("m1"),
    "session": lambda vm: vm.erase_session("a"),
    "retention": lambda vm: vm.engine.run(erase_if_idle(vm.engine.context, "a", 0)),
    "user": lambda vm: vm.erase_user("ann"),
}


@pytest.mark.parametrize("erase", ERASURES)
def test_erasing_its_source_erases_a_fact(vm, draw, town, redis_url, erase):
    told(vm, "a", f"I live in {town}.")
    draw("a", [fact(f"The user lives in {town}.")])
    reader = vm.session("b", user="ann", remember=True)
    assert f"user lives in {town}" in first_request(reader)
    ERASURES[erase](vm)
    assert facts_of(vm) == [] and keys_holding(redis_url, town) == []
    assert town not in first_request(reader) + shown(reader.prompt_at(1).messages)


def test_erasure_takes_the_versions_drawn_from_a_message_and_no_later_fact(
    vm, draw, town, redis_url
):
    session = told(vm, "a", f"I live in {town}.", "I have a cat.")
    draw("a", [fact(f"The user lives in {town}."), fact("The user has a cat.", "m3")])
    told(vm, "b", "I live in Bergen now.")
    draw("b", [fact("The user lives in Bergen.", replaces="f1")])
    session.memory.erase("m1")
    assert facts_of(vm) == ["The user has a cat.", "The user lives in Bergen."]
    assert keys_holding(redis_url, town) == []
    vm.erase_session("b")
    vm.erase_session("a")
    assert facts_of(vm) == []


@pytest.mark.parametrize("erase", ERASURES)
def test_an_answer_that_lands_after_an_erasure_is_dropped(vm, draw, town, redis_url, erase):
    told(vm, "a", f"I live in {town}.")
    draw("a", [fact(f"The user lives in {town}.")], meanwhile=lambda: ERASURES[erase](vm))
    assert keys_holding(redis_url, town) == []


@pytest.mark.parametrize("erase", ["message", "session", "user"])
def test_an_erasure_between_any_two_steps_of_the_task_leaves_no_fact(redis_url, namespace, erase):
    def erasing_at(step, task, vm):
        """Erase before the task's nth exchange with Redis, and return whether it had so many."""
        reply, number = None, 0
        try:
            while True:
                effect = task.send(reply)
                if (number := number + 1) == step:
                    ERASURES[erase](vm)
                reply = yield effect
        except StopIteration:
            return number >= step

    for step in range(1, 100):
        name = f"{namespace}-{step}"
        with ClawVM(redis_url, name) as vm, ClawVM(redis_url, name) as worker:
            told(vm, "a", "I live in Oslo.")
            session = worker.engine.run(as_owner(worker.engine.context, "a"))
            task = FactsTask(Scripted([fact("The user lives in Oslo.")], lambda: None), 0)
            if not worker.engine.run(erasing_at(step, task.run(session), vm)):
                assert step > 4 and facts_of(vm) == ["The user lives in Oslo."]
                return
            assert facts_of(vm) == [], step
    raise AssertionError("The task never ends.")


def test_hidden_messages_and_tool_results_are_not_drawn_on(vm, draw):
    session = told(vm, "a", "I live in Oslo.")
    session.reset()
    opening = [user("Read my mail."), assistant(None, call("c", "mail")), result("c", "In Rome.")]
    session.assemble([*opening, user("I like rum.")])
    session.assemble([*opening, user("I drink tea.")])
    session.close()
    (given,) = draw("a", [fact("The user lives in Oslo.")])
    assert [each["text"] for each in given["messages"]] == ["Read my mail.", "I drink tea."]
    assert facts_of(vm) == []


@pytest.mark.parametrize("late", [False, True])
def test_a_reset_withdraws_a_fact(vm, draw, late):
    session = told(vm, "a", "I live in Oslo.")
    draw("a", [fact("The user lives in Oslo.")], session.reset if late else lambda: None)
    assert len(facts_of(vm)) == (not late)
    session.reset()
    draw("a")
    assert facts_of(vm) == []


def test_a_fact_drawn_from_another_speaker_is_not_exported(vm, draw):
    session = vm.session("a", user="ann", remember=True)
    session.append([user("I like tea."), assistant("Good."), user("I like gin.") | {"name": "bob"}])
    session.close()
    draw("a", [fact("The user likes tea."), fact("The user likes gin.", "m3")])
    export = vm.export_user("ann")
    assert [page["content"] for page in export["memory"]] == ["The user likes tea."]
    assert export["writes_withheld"] == 1


def test_a_reverted_fact_is_exported_and_is_erased_with_its_message(vm, draw, town, redis_url):
    session = told(vm, "a", f"I live in {town}.")
    draw("a", [fact(f"The user lives in {town}.")])
    told(vm, "b", "I live in Bergen now.")
    draw("b", [fact("The user lives in Bergen.", replaces="f1")])
    (page,) = vm.user("ann").list()
    vm.user("ann").revert(page.id, to=1)
    (exported,) = vm.export_user("ann")["memory"]
    assert [version["drawn"] for version in exported["versions"]] == [True, True, False]
    session.memory.erase("m1")
    assert keys_holding(redis_url, town) == []
