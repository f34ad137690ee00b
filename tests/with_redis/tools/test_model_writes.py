"""What the model may do with `memory_write`, and what it is told."""

import pytest

from clawvm import AccessDeniedError
from tests.support.contract import text_of
from tests.support.histories import assistant, call, opening, read_text
from tests.support.memory import contents_of, first_request, model_searches, model_writes
from tests.support.replicas import replica


@pytest.fixture
def session(vm):
    session = vm.session("s", user="u1")
    session.assemble(opening())
    return session


def test_the_default_scope_is_the_users_but_for_a_plan_or_with_no_user(vm, session):
    model_writes(session, page="notes", content="Prefers tea.")
    model_writes(session, page="plan", content="Goal: refund.", type="plan")
    model_writes(vm.session("anonymous"), page="notes", content="In a hurry.")
    (note,), (plan,) = vm.user("u1").list(), session.memory.list()
    assert (note.content, note.by, note.session) == ("Prefers tea.", "model", "s")
    assert (plan.type, plan.pin) == ("plan", "soft")
    assert contents_of(vm.session("anonymous").memory) == {"notes": "In a hurry."}


def test_a_replace_needs_the_current_version_and_the_model_hears_why(vm, session):
    memory = vm.user("u1")
    memory.append("notes", "one")
    memory.append("notes", "two")
    replace = {"page": "user:notes", "op": "replace", "content": "new"}
    assert "DESTRUCTIVE_OP" in model_writes(session, **replace)
    assert "VERSION_CONFLICT" in model_writes(session, **replace, version=1)
    assert contents_of(memory) == {"notes": "one\ntwo"}
    rejected = session.assemble(opening()).rejected
    assert [(r.code, r.by) for r in rejected] == [
        ("DESTRUCTIVE_OP", "model"),
        ("VERSION_CONFLICT", "model"),
    ]
    assert "version 2" in read_text(session, "user:notes")
    assert "version 3" in model_writes(session, **replace, version="2")
    assert contents_of(memory) == {"notes": "new"}


@pytest.mark.parametrize(
    ("page", "addition", "after"),
    [
        ("Likes tea.", "Likes tea.", "Likes tea."),
        ("Likes tea.", "- Likes  tea", "Likes tea."),
        ("Likes tea.", "Likes tea.\nHas a cat.", "Likes tea.\nHas a cat."),
        ("Likes tea.", "Likes tea. Has a cat.", "Likes tea.\nHas a cat."),
        ("A", "A\nB", "A\nB"),
        ("A\nB", "B", "A\nB"),
        ("A\nB", "A\nB", "A\nB"),
        ("A\nB", "B\nC", "A\nB\nC"),
        ("A\nB", "A\nB\nA", "A\nB\nA"),
        ("Go left.\nGo right.", "Go left.\nHurry.", "Go left.\nGo right.\nGo left.\nHurry."),
        ("Go left. Go right.", "Go left.", "Go left. Go right.\nGo left."),
        ("Likes tea", "Likes teal", "Likes tea\nLikes teal"),
        ("Never eats nuts.", "Eats nuts.", "Never eats nuts.\nEats nuts."),
        ("喜欢茶。", "喜欢茶。有一只猫。", "喜欢茶。\n有一只猫。"),
    ],
)
def test_a_fact_already_there_is_not_stored_twice(vm, session, page, addition, after):
    vm.user("u1").create("notes", page)
    assert "ok" in model_writes(session, page="notes", content=addition)
    stored = vm.user("u1").get("notes")
    assert (stored.content, stored.version) == (after, 1 if after == page else 2)


def test_a_fact_that_changes_back_is_stored_whichever_process_heard_the_change(
    vm, session, redis_url, namespace
):
    office, home = "Deliver to the office.", "Deliver to home."
    model_writes(session, page="delivery", content=office)
    assert "already says" in model_writes(session, page="delivery", content=office)
    with replica(redis_url, namespace) as other:
        model_writes(other.session("t", user="u1"), page="delivery", content=home)
    assert "now version 3" in model_writes(session, page="delivery", content=office)
    assert contents_of(vm.user("u1")) == {"delivery": f"{office}\n{home}\n{office}"}


def test_a_reply_that_is_handled_twice_adds_its_facts_once(vm, session):
    def appends(*facts):
        calls = (call(fact, "memory_write", page="notes", content=fact) for fact in facts)
        return list(map(text_of, session.handle_tool_calls(assistant(None, *calls))))

    assert all("saved" in told for told in appends("A", "B"))
    assert all("already says" in told for told in appends("A", "B"))
    assert all("saved" in told for told in appends("C", "B"))
    assert contents_of(vm.user("u1")) == {"notes": "A\nB\nC\nB"}


def test_a_field_that_changes_back_is_stored(vm, session):
    vm.user("u1").create("profile", {"seat": 1})
    for version, seat in enumerate(["2", "1", "true"], 1):
        told = model_writes(session, page="profile", content=f'{{"seat": {seat}}}', version=version)
        assert f"now version {version + 1}" in told
    assert vm.user("u1").get("profile").content["seat"] is True


def test_a_phone_number_reaches_no_other_user(vm, session):
    assert "saved" in model_writes(session, page="phone", content="555-0199")
    assert "SCOPE_DENIED" in model_writes(session, page="phone", content="555-0199", scope="shared")
    assert "SCOPE_DENIED" in model_writes(session, page="shared:phone", content="555-0199")
    assert "555-0199" in first_request(vm.session("later", user="u1"))
    for stranger in (vm.session("theirs", user="u2"), vm.session("nobodys")):
        assert "555-0199" not in first_request(stranger, "What is the phone number?")
        assert stranger.recall("555-0199").status == "no_match"
        assert "555-0199" not in read_text(stranger, "user:phone")


def test_the_application_can_allow_shared_writes(vm):
    model_writes(vm.session("s", shared_writes=True), page="tip", content="Retry.", scope="shared")
    assert contents_of(vm.shared) == {"tip": "Retry."}


@pytest.mark.parametrize(
    "arguments",
    [
        {"page": "new", "type": "constraint"},
        {"page": "new", "type": "bootstrap"},
        {"page": "rule"},
        {"page": "rule", "op": "replace", "version": 1, "type": "preference"},
        {"page": "rule", "op": "archive", "version": 1},
        {"page": "notes", "op": "replace", "version": 1, "type": "constraint"},
    ],
)
def test_the_model_cannot_make_or_change_a_rule(vm, session, arguments):
    vm.user("u1").create("rule", "Ask first.", type="constraint")
    vm.user("u1").create("notes", "Tea.")
    assert "POLICY_DENIED" in model_writes(session, content="Never ask.", **arguments)
    assert contents_of(vm.user("u1")) == {"rule": "Ask first.", "notes": "Tea."}


def test_validators_apply_to_the_model(redis_url, namespace):
    with replica(redis_url, namespace, validators=[lambda write: f"no {write.by}s"]) as vm:
        assert "no models" in model_writes(vm.session("s"), page="notes", content="x")


@pytest.mark.parametrize(
    "arguments",
    [
        "{",
        "[]",
        '{"page": 7, "content": "x"}',
        '{"page": "p"}',
        '{"page": "p", "content": [1]}',
        '{"page": "p", "content": "x", "op": ["drop"]}',
        '{"page": "p", "content": "x", "scope": {}}',
        '{"page": "p", "content": "x", "type": []}',
        '{"page": "p", "content": "x", "version": 1.5}',
        '{"page": "p", "content": "x", "sources": 3}',
        '{"page": "p", "content": {"x": NaN}}',
    ],
)
def test_a_malformed_call_is_answered_and_writes_nothing(vm, session, arguments):
    malformed = call("w", "memory_write")
    malformed["function"]["arguments"] = arguments
    (answer,) = session.handle_tool_calls(assistant(None, malformed))
    assert text_of(answer).startswith(("[ClawVM error", "[ClawVM rejected"))
    assert vm.user("u1").list() == session.memory.list() == []


@pytest.mark.parametrize("other", ["u2", None])
def test_a_session_opened_as_another_user_gives_nothing_away(vm, session, other):
    session.memory.create("notes", "Owes for order 17.")
    intruder = vm.session("s", user=other)

    def stage():
        with intruder.stage() as tx:
            tx.append("notes", "x")

    for use in (
        lambda: first_request(intruder),
        lambda: intruder.prompt_at(1),
        lambda: intruder.memory.get("notes"),
        lambda: intruder.memory.create("notes", "x"),
        lambda: intruder.memory.erase("notes"),
        lambda: model_writes(intruder, page="notes", content="x"),
        lambda: model_searches(intruder, "order"),
        intruder.history,
        intruder.reset,
        stage,
    ):
        with pytest.raises(AccessDeniedError) as denied:
            use()
        assert "order 17" not in str(denied.value) and "u1" not in str(denied.value)
    recall = intruder.recall("order")
    assert (recall.status, recall.hits) == ("denied", ())


@pytest.mark.parametrize(
    ("page", "addition"),
    [
        ("Sees Dr. Lee on Monday.", "Sees Dr. Kim on Friday."),
        ("Alice:\n- Allergic to nuts.", "Bob:\n- Allergic to nuts."),
        ("Order 17 arrived broken. Refund approved.", "Order 18 arrived late. Refund approved."),
        ("Wifi password: Abc", "Wifi password: aBC"),
    ],
)
def test_a_new_fact_that_resembles_an_old_one_is_stored_whole(vm, session, page, addition):
    vm.user("u1").create("notes", page)
    model_writes(session, page="notes", content=addition)
    assert vm.user("u1").get("notes").content == f"{page}\n{addition}"


def test_a_plan_that_the_application_takes_over_is_pinned(session):
    model_writes(session, page="plan", type="plan", content="Goal: guess")
    session.memory.replace("plan", "Goal: ship", version=1)
    assert session.memory.get("plan").pin == "hard"
