"""Workers archive by themselves, and serve processes that were not told where the archive is."""

import os

import pytest

from clawvm import ArchiveError, ClawVM, StoreUnavailableError
from clawvm.engine.engine import SyncEngine
from tests.support.command import Command
from tests.support.histories import assistant, user, words
from tests.support.memory import everything_in
from tests.support.waiting import wait_until
from tests.support.workers import Worker, catch_up

HISTORY = [user("The code is zebra_4471."), assistant("Noted.")]


def worker_of(store, *options):
    return Worker(store.url, *options, CLAWVM_ARCHIVE_URL=store.folder.as_uri())


def cap(store, megabytes):
    with store.server.client() as client:
        client.config_set("maxmemory", client.info()["used_memory"] + megabytes * 2**20)


def large(number):
    return [assistant(f"{number} " + words(200, number) * 200)]


@pytest.fixture
def outsider(store, monkeypatch):
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    with store.new_client() as vm:
        yield vm


def test_an_idle_session_goes_and_a_client_with_no_archive_gets_it_back(store, outsider):
    session = outsider.session("s", user="ann", remember=True)
    session.append(HISTORY)
    with worker_of(store, "--archive-after", "1s"):
        wait_until(lambda: store.archived() == {"s"}, "it is archived")

        assert outsider.session("t", user="ann", remember=True).recall("zebra_4471").hits
        assert "zebra" in store.clawvm("export").stdout
        assert session.history() == HISTORY

        wait_until(lambda: "s" in store.archived(), "it is archived again")
        assert outsider.erase_user("ann")
        assert "zebra" not in store.archived_text() + repr(everything_in(store.url))


def test_a_client_with_no_archive_hears_what_the_worker_found(store, outsider):
    outsider.session("s").append(HISTORY)
    store.archive()
    store.objects()[0].unlink()
    with worker_of(store), store.server.client() as client:
        wait_until(lambda: client.keys("*archive:worker"), "the worker takes errands")
        with pytest.raises(ArchiveError) as raised:
            outsider.session("s").history()
    assert raised.value.code == "ARCHIVE_MISSING"


def test_an_erasure_with_no_archive_waits_until_a_worker_has_emptied_an_upload(store, outsider):
    outsider.session("s").append(HISTORY)
    upload = store.leave_upload("s")
    with worker_of(store), store.server.client() as client:
        wait_until(lambda: client.keys("*archive:worker"), "the worker takes errands")
        assert outsider.erase_session("s")
        assert upload.read_bytes() == b""


def test_background_work_brings_nothing_back(store):
    store.vm.session("s", budget=1_000).assemble([user(words(300, n)) for n in range(9)])
    store.archive()
    with worker_of(store), store.server.client() as client:
        catch_up(client)
    assert store.archived() == {"s"}


def test_sessions_go_sooner_as_redis_fills(store):
    for number in range(30):
        store.vm.session(str(number)).append(large(number))
    cap(store, 1)
    with worker_of(store, "--archive-after", "30d"):
        wait_until(store.archived, "some are archived")


@pytest.mark.parametrize("mover", ["the writer", "a worker"])
def test_a_full_redis_makes_room_instead_of_refusing(store, outsider, mover):
    vm = store.vm if mover == "the writer" else outsider
    with worker_of(store, "--archive-after", "off") as worker:
        if mover == "the writer":
            worker.kill()
        with store.server.client() as client:
            wait_until(lambda: client.keys("*archive:worker") or vm is store.vm, "it takes errands")
        cap(store, 10)
        for number in range(70):
            vm.session(str(number)).append(large(number))
        assert len(store.archived()) > 10
        assert vm.session("0").history() == large(0)
        assert "Traceback" not in worker.log


def test_a_session_that_is_larger_than_redis_gets_a_typed_error(store):
    cap(store, 1)
    with store.new_client(timeout=3) as vm, pytest.raises(StoreUnavailableError) as raised:
        for number in range(30):
            vm.session("s").append(large(number))
    assert raised.value.code == "STORE_FULL"


def test_the_private_server_archives_into_its_own_folder():
    with ClawVM() as vm, SyncEngine.create() as engine:
        vm.session("s").append(HISTORY)
        place = Command(engine.log.link.address.url()).json("archive", "--idle", "0s")["archive"]
        assert place == os.path.realpath(f"{os.environ['CLAWVM_HOME']}/archive")
        assert vm.session("s").history() == HISTORY


def test_sessions_of_format_1_are_found(store):
    store.vm.session("s").append(HISTORY)
    with store.server.client() as client:
        client.delete(*client.keys("*:live"))
    store.archive()
    assert store.archived() == {"s"}
