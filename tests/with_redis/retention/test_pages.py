"""Memory pages and their replaced versions expire by age."""

import json

import pytest

from clawvm.admin.verification import verify_namespace
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import user
from tests.support.memory import contents_of, first_request, keys_holding, model_calls
from tests.support.retention import days_ago, gone, sweep


@pytest.fixture
def secret(namespace):
    return f"Secret{namespace[-10:]}"


def test_old_pages_go_from_every_scope_and_pinned_ones_stay(vm, redis_url, secret):
    session = vm.session("s", user="ann")
    memories = vm.shared, vm.user("ann"), session.memory
    with days_ago(31):
        for memory in memories:
            memory.create("old", secret)
            memory.create("rule", "Be brief.", type="constraint")
        assert secret in first_request(session)
    with days_ago(29.999):
        for memory in memories:
            memory.create("new", "Tea.")
    assert gone(sweep(vm, pages=30).pages) == {"": ["old"], "ann": ["old"], "s": ["old"]}
    assert [contents_of(m) for m in memories] == [{"rule": "Be brief.", "new": "Tea."}] * 3
    assert "Be brief." in first_request(session)
    assert keys_holding(redis_url, secret) == []
    assert not verify_namespace(vm.engine).problems


def test_a_page_in_use_loses_only_the_versions_that_were_replaced(vm, redis_url, secret):
    with days_ago(40):
        vm.shared.create("rule", secret, type="constraint")
        vm.shared.replace("rule", "Be brief.", version=1)
        vm.shared.create("diary", "Monday.")
        vm.shared.create("dropped", secret)
    vm.shared.append("diary", "Friday.")
    vm.shared.archive("dropped", version=1)
    (expired,) = sweep(vm, pages=30).pages
    assert (expired.whole, expired.in_part) == (["dropped"], ["rule"])
    assert contents_of(vm.shared) == {"rule": "Be brief.", "diary": "Monday.\nFriday."}
    assert [each.content for each in vm.shared.history("rule")] == ["[erased]", "Be brief."]
    assert keys_holding(redis_url, secret) == []
    assert "Be brief." in first_request(vm.session("s"))
    assert not sweep(vm, pages=1).pages  # The rule is still pinned.
    assert not verify_namespace(vm.engine).problems


def test_sessions_lose_only_their_copies_of_expired_versions(vm, redis_url, secret):
    session = vm.session("s", user="ann")

    def write_and_read(number, **arguments):
        session.append(model_calls(session, "memory_write", f"w{number}", page="p", **arguments))
        reply, answer = model_calls(session, "memory_read", f"r{number}", page="user:p")
        session.append([reply, answer | {"content": answer["content"] + "\nchanged"}])

    with days_ago(31):
        session.append([user("Note this.")])
        write_and_read(1, op="create", scope="user", content=secret)
    write_and_read(2, op="replace", scope="user", content="Green tea.", version=1)
    assert sweep(vm, pages=30).pages[0].in_part == ["p"]
    assert keys_holding(redis_url, secret) == []
    assert json.dumps(session.history()).count("Green tea.") == 2


def test_a_write_that_is_staged_meanwhile_is_not_lost(vm):
    session = vm.session("s", user="ann")
    with days_ago(31):
        vm.user("ann").create("notes", "Coffee.")
    with session.stage("user") as tx:
        tx.append("notes", "Tea.")
    assert gone(sweep(vm, pages=30).pages) == {"ann": ["notes"]}
    assert not session.close()
    assert contents_of(vm.user("ann")) == {"notes": "Tea."}
