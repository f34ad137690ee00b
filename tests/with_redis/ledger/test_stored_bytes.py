"""A tenant's stored bytes, and its limit on them."""

import json

import pytest

from clawvm import ClawVM
from clawvm.core.errors import LimitExceededError
from clawvm.store.usage import totals
from tests.compatibility import raw_keys, scenario
from tests.compatibility.fixtures import FOLDER, Fixture
from tests.support.command import Command
from tests.support.histories import assistant, call, user
from tests.support.ledger import measured, set_limit, used
from tests.support.memory import everything_in
from tests.support.relay import Relay


def test_the_figure_is_what_an_export_finds_after_every_kind_of_change(store):
    vm = store.vm
    session = vm.session("s", user="ann")

    def stage():
        with session.stage("user") as writes:
            writes.append("notes", "Likes tea. " * 50)

    for change in (
        lambda: vm.shared.create("rule", "Be brief.", type="constraint"),
        lambda: session.assemble([user("Héllo. " * 200)]),
        stage,
        session.close,
        store.archive,
        lambda: session.memory.erase("m1"),
        lambda: vm.user("ann").erase("notes"),
        store.archive,
        lambda: vm.erase_user("ann"),
    ):
        change()
        assert used(vm) == measured(vm) > 0
    assert used(vm) < 1_000


def test_over_the_limit_nothing_is_stored_and_erasing_frees_room(store):
    vm, session = store.vm, store.vm.session("s", user="ann")
    first = session.assemble([user("Where is the parcel?")])
    with session.stage("user") as writes:
        writes.append("notes", "Staged in time.")
    vm.session("large").append([user("x" * 20_000)])
    store.archive()
    set_limit(vm, used(vm))
    assert session.history() == [user("Where is the parcel?")]

    before = everything_in(store.url)
    with store.new_client() as new:
        for refused in (
            lambda: new.session("new").assemble([user("Hello.")]),
            lambda: session.append([assistant("At the depot.")]),
            lambda: vm.shared.create("rule", "Be brief."),
        ):
            with pytest.raises(LimitExceededError, match="0 bytes left") as raised:
                refused()
            assert raised.value.code == "STORAGE_LIMIT"
    assert everything_in(store.url) == before

    assert session.prompt_at(1).messages == first.messages
    assert session.recall("parcel").status == "ok"
    assert session.close() == ()
    assert vm.user("ann").get("notes").content == "Staged in time."
    assert vm.erase_session("large")
    assert vm.session("new").assemble([user("Hello.")]).turn == 1


def test_the_model_reads_over_the_limit_and_is_told_that_it_cannot_write(vm):
    session = vm.session("s", user="ann")
    session.assemble([user("Where is the parcel?")])
    set_limit(vm, 1)
    write = call("w", "memory_write", page="notes", content="Likes tea.", scope="user")
    reply = assistant(None, write, call("r", "memory_read", page="m1"))
    written, read = (each["content"] for each in session.handle_tool_calls(reply))
    assert "rejected STORAGE_LIMIT" in written and "memory is full" in written
    assert "Where is the parcel?" in read
    assert vm.user("ann").list() == []


def test_a_limit_costs_a_turn_no_round_trip(store):
    set_limit(store.vm, 10**6)
    store.vm.session("first").append([user("Hello.")])
    with Relay(store.server) as relay, ClawVM(relay.url) as vm:
        history, trips = [], []
        for _ in range(3):
            before = relay.round_trips
            history += [assistant("Yes."), user("And?")]
            vm.session("s").assemble(history)
            trips.append(relay.round_trips - before)
    assert trips == [2, 1, 1]


def test_an_import_counts_and_is_refused_over_the_limit(vm, redis_url, namespace, tmp_path):
    vm.session("s").append([user("x" * 5_000)])
    (tmp_path / "all.jsonl").write_text(Command(redis_url, namespace)("export").stdout)
    command = Command(redis_url, f"{namespace}-copy")
    with ClawVM(redis_url, f"{namespace}-copy") as copy:
        set_limit(copy, 1_000)
        assert "limit on stored bytes" in command("import", tmp_path / "all.jsonl", code=1).stderr
        assert used(copy) == 0
        set_limit(copy, None)
        command("import", tmp_path / "all.jsonl")
        assert used(copy) == used(vm)


def test_what_the_first_release_stored_is_counted(store):
    with store.server.client(**raw_keys.CLIENT_OPTIONS) as client:
        raw_keys.load(client, json.loads(Fixture(FOLDER / "0.1.0").keys.read_text()))
    with store.new_client(namespace=scenario.NAMESPACE) as vm:
        size = measured(vm)
        assert used(vm) == size
        vm.shared.append("hours", "Closed at Easter.")
        set_limit(vm, size)
        with pytest.raises(LimitExceededError):
            vm.shared.append("hours", "And at Christmas.")
        assert used(vm) == measured(vm) > size


def test_the_totals_follow_sessions_into_the_archive_and_back(store):
    def sessions():
        found = store.engine.run(totals(store.engine.log))
        return found.live, found.archived, found.released

    for name in "abc":
        store.vm.session(name, user="ann").append([user("Hello.")])
    store.vm.user("ann").create("notes", "Likes tea.")
    assert sessions() == (3, 0, 0)
    store.archive()
    assert sessions() == (0, 3, 0)
    store.vm.session("a", user="ann").history()
    assert sessions() == (1, 2, 1)
    store.vm.erase_session("b")
    assert sessions() == (1, 1, 0)
