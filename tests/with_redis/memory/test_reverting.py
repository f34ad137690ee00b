"""Reverting a page to an earlier version."""

import pytest

from clawvm import ClawVM, ConflictError, InvalidInputError, WriteRejectedError
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.memory import keys_holding, model_writes


def test_a_revert_is_a_new_version_with_the_old_content_type_pin_and_short_form(vm):
    vm.shared.create("rule", "Never on Fridays.", type="constraint", structured="No Fridays.")
    vm.shared.replace("rule", {"any": "day"}, version=1, type="evidence")
    assert vm.shared.revert("rule", to=1).versions == {"rule": 3}
    first, _, third = vm.shared.history("rule")
    for field in ("content", "type", "pin", "structured"):
        assert getattr(third, field) == getattr(first, field)


def test_a_version_made_by_appends_comes_back_whole(vm):
    for line in ("one", "two", "three"):
        vm.shared.append("notes", line)
    vm.shared.revert("notes", to=2)
    assert vm.shared.get("notes").content == "one\ntwo"


def test_a_models_plan_comes_back_without_a_hard_pin(vm):
    session = vm.session("s")
    model_writes(session, page="plan", content="Goal: refund.", type="plan")
    session.memory.replace("plan", "Goal: upsell.", version=1)
    session.memory.revert("plan", to=1)
    assert [page.pin for page in session.memory.history("plan")] == ["soft", "hard", "soft"]


def test_a_version_guards_a_live_page_and_an_archived_one(vm):
    vm.shared.create("p", "one")
    vm.shared.replace("p", "two", version=1)
    with pytest.raises(ConflictError) as conflict:
        vm.shared.revert("p", to=1, version=1)
    assert (conflict.value.version, conflict.value.content) == (2, "two")
    vm.shared.archive("p", version=2)
    with pytest.raises(ConflictError, match="version 3 archived"):
        vm.shared.revert("p", to=1, version=2)
    vm.shared.revert("p", to=1, version=3)
    assert vm.shared.get("p").content == "one"


@pytest.mark.parametrize(
    ("page", "to", "cause"),
    [
        ("absent", 1, "no page 'absent'"),
        ("p", 9, "no version 9"),
        ("p", 0, "integer from 1"),
        ("p", "2", "integer from 1"),
        ("p", 1, "was erased"),
        ("p", 3, "only archived"),
    ],
)
def test_a_version_that_cannot_come_back_is_explained(vm, page, to, cause):
    vm.shared.create("p", "one")
    vm.shared.erase("p")
    vm.shared.create("p", "two")
    vm.shared.archive("p", version=2)
    with pytest.raises(InvalidInputError, match=cause):
        vm.shared.revert(page, to=to)


def test_validators_and_the_right_to_pin_apply(vm, redis_url, namespace):
    vm.shared.create("p", "secret", type="constraint")
    vm.shared.replace("p", "fine", version=1, type="evidence")
    validators = [lambda write: "secret" not in write.content]
    strict = ClawVM(redis_url, namespace, validators=validators)
    with strict, pytest.raises(WriteRejectedError, match="validator"):
        strict.shared.revert("p", to=1)
    agent = vm.engine.view(namespace, may_pin=False)
    with pytest.raises(WriteRejectedError, match="only an admin"):
        agent.run(agent.shared_memory().revert("p", 1))


def test_text_that_is_erased_during_a_revert_stays_gone(vm, redis_url, namespace):
    vm.shared.create("p", "quokkaword")
    vm.shared.archive("p", version=1)

    def erase_meanwhile(write):
        vm.shared.erase("p")

    slow = ClawVM(redis_url, namespace, validators=[erase_meanwhile])
    with slow, pytest.raises(InvalidInputError, match="was erased"):
        slow.shared.revert("p", to=1)
    assert not keys_holding(redis_url, "quokkaword")
