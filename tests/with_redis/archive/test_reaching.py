"""Erasure, search, export and `verify` reach archived sessions, and bring back few."""

import pytest

from clawvm.engine.inspection import Inspector
from tests.support.contract import shown
from tests.support.histories import assistant, user
from tests.support.memory import everything_in, model_calls

BOOKED = [user("I booked a hotel at last."), assistant("Is it Casa Amarela?"), user("It is.")]
ASK = [user("Which hotel did I book?")]


def remembering(vm, name, *messages):
    session = vm.session(name, user="ann", remember=True)
    if messages:
        session.append(messages)
    return session


def everywhere(store):
    return store.archived_text() + repr(everything_in(store.url, "*"))


@pytest.fixture
def monday(store):
    session = remembering(store.vm, "monday", *BOOKED)
    remembering(store.vm, "tuesday", user("My train leaves from platform nine."))
    return session


@pytest.mark.parametrize("indexed", ["before", "after"])
def test_a_search_finds_archived_sessions_and_leaves_them_there(store, monday, indexed):
    if indexed == "before":
        remembering(store.vm, "friday").recall("hotel")
    monday.append([user("Its pool is heated.")])
    store.archive()

    friday = remembering(store.vm, "friday")
    assert [hit.session for hit in friday.recall("pool").hits] == ["monday"]
    assert "Casa Amarela" in shown(friday.assemble(ASK).messages)
    assert store.archived() == {"monday", "tuesday"}


def test_a_search_that_meets_a_damaged_object_is_an_error_but_the_turn_goes_on(store, monday):
    store.archive()
    store.objects()[0].write_bytes(b"damaged")
    friday = remembering(store.vm, "friday")
    assert friday.recall("hotel").status == "error"
    assert friday.assemble(ASK).messages == ASK


@pytest.mark.parametrize(
    "command",
    [
        ("session", "monday"),
        ("user", "ann"),
        ("idle", "0s"),
        ("page", "m2", "--session", "monday"),
    ],
)
def test_erasure_reaches_the_archive_and_the_copies_in_it(store, monday, command):
    remembering(store.vm, "friday").assemble(ASK)
    store.archive()
    assert remembering(store.vm, "saturday").recall("Amarela").hits

    store.clawvm("erase", *command)

    assert "Amarela" not in everywhere(store)
    assert not remembering(store.vm, "saturday").recall("Amarela").hits
    assert store.archived() == (set() if command[0] in ("user", "idle") else {"tuesday"})
    store.clawvm("verify")


def test_erasure_reaches_the_object_of_a_session_that_was_brought_back(store, monday):
    store.archive()
    monday.history()
    monday.memory.erase("m2")
    assert "Amarela" not in everywhere(store)


def test_a_session_whose_object_is_lost_can_be_erased(store, monday):
    store.archive()
    for path in store.objects():
        path.unlink()
    store.clawvm("erase", "session", "monday")
    assert store.vm.session("monday", user="bo").history() == []


def test_erasing_a_memory_page_brings_back_only_the_sessions_that_wrote_it(store, monday):
    write = {"op": "create", "page": "phone", "content": "555 0199", "scope": "user"}
    monday.append(model_calls(monday, "memory_write", **write))
    store.archive()
    assert "555 0199" in store.archived_text()

    store.clawvm("erase", "page", "phone", "--user", "ann")

    assert "555 0199" not in everywhere(store)
    assert store.archived() == {"tuesday"}


def test_an_export_is_the_same_and_brings_nothing_back(store, monday, tmp_path):
    before, checked = store.clawvm("export").stdout, store.clawvm.json("verify")
    store.archive()

    assert store.clawvm("export").stdout == before
    assert store.clawvm.json("verify") == checked
    (tmp_path / "export.jsonl").write_text(before)
    assert "left alone: 2 scopes" in store.clawvm("import", tmp_path / "export.jsonl").stdout
    assert store.archived() == {"monday", "tuesday"}
    assert "Casa Amarela" in store.clawvm("export", "--markdown").stdout


def test_a_damaged_object_does_not_keep_a_page_in_the_other_sessions(store):
    write = {"op": "append", "page": "phone", "content": "555 0199", "scope": "user"}
    for name in "abc":
        session = store.vm.session(name, user="ann")
        session.append([user("Hello."), *model_calls(session, "memory_write", **write)])
    store.archive()
    store.objects()[1].unlink()

    failed = store.clawvm("erase", "page", "phone", "--user", "ann", code=1)

    assert "repeat this erasure" in failed.stderr
    assert "555 0199" not in everywhere(store)


def test_one_tenants_objects_do_not_hold_up_anothers_erasure(store, monday):
    store.archive()
    monday.history()
    store.folder.rename(store.folder.with_name("unmounted"))
    with store.new_client(namespace="other") as vm:
        vm.session("s", user="bo").append(BOOKED)
        assert vm.erase_user("bo")


def test_a_log_that_is_archived_while_it_is_listed_is_listed_whole(store):
    count = 1_100  # More than one read of the log.
    for number in range(count):
        store.vm.session("s").append([user(f"Message {number}.")])
    listing = Inspector(store.vm.engine).commits("s")
    first = next(listing)
    store.archive()
    assert store.archived() == {"s"}
    assert [commit.seq for commit in (first, *listing)] == list(range(1, count + 1))
