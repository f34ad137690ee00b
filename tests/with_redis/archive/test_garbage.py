"""An erasure leaves no text in the archive, and destroys no object that a stub needs."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from clawvm import ArchiveError
from clawvm.engine.archiving import archive_session
from clawvm.store.archive import garbage
from clawvm.store.archive.objects import Folder
from clawvm.store.effects import Blocking, Pause
from clawvm.store.keys import Scope
from tests.support.archives import ArchivedStore
from tests.support.histories import assistant, user
from tests.support.interruptions import watched
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until

SCOPE = Scope("default", "session", "s")
HISTORY = [user("The code is zebra_4471."), assistant("Noted.")]
ERASURES = {
    "message": lambda vm, name: vm.session(name).memory.erase("m1"),
    "session": lambda vm, name: vm.erase_session(name),
}


@pytest.mark.parametrize("erase", ERASURES.values(), ids=ERASURES)
def test_the_text_is_gone_at_every_later_step_of_the_move(store, erase):
    """The mover could be killed at any of them."""
    for step in itertools.count():
        scope, steps = Scope("default", "session", f"s{step}"), itertools.count()
        store.vm.session(scope.id).append(HISTORY)

        def interfere(_, name=scope.id, step=step, steps=steps):
            if (now := next(steps)) == step:
                erase(store.vm, name)
            if now >= step:
                assert "zebra" not in store.archived_text()

        store.engine.run(watched(archive_session(store.engine.log, scope), interfere))
        if next(steps) <= step:
            break
    assert step > 5


def test_a_file_that_is_still_being_written_gets_no_text(tmp_path):
    with (tmp_path / "object").open("wb") as upload:
        Folder(tmp_path).put("object", b"")
        upload.write(b"zebra")
    assert (tmp_path / "object").read_bytes() == b""


def test_a_name_is_never_free_while_it_is_blocked_again(tmp_path):
    folder = Folder(tmp_path)
    folder.put("object", b"")
    with ThreadPoolExecutor() as pool:
        blocking = pool.submit(lambda: [folder.put("object", b"") for _ in range(50)])
        while not blocking.done():
            assert not folder.create("object", b"zebra")
    assert len(blocking.result()) == 50
    assert list(folder.names()) == ["object"]


def let_time_pass(store, seconds):
    with store.server.client() as client:
        for key in (*client.keys("*:released"), *client.keys("*:uploads")):
            for member in client.zrange(key, 0, -1):
                client.zincrby(key, -seconds, member)


def collect(store):
    store.engine.run(garbage.collect(store.engine.log))


def test_a_mover_that_stalls_for_longer_than_the_block_uploads_nothing(store):
    store.vm.session("s").append(HISTORY)
    stalled = []

    def stall(effect):
        assert "zebra" not in store.archived_text()
        with store.server.client() as client:
            is_packing = isinstance(effect, Blocking) and client.keys("*:log:upload")
        if is_packing and not stalled:
            stalled.append(store.vm.erase_session("s"))
            let_time_pass(store, 601)
            collect(store)

    assert not store.engine.run(watched(archive_session(store.engine.log, SCOPE), stall))
    assert stalled == [True]
    assert store.objects() == []


def test_an_emptied_upload_gets_no_stub_when_its_session_is_imported_again(store, tmp_path):
    store.vm.session("s").append(HISTORY)
    exports = [tmp_path / "export.jsonl"]
    exports[0].write_text(store.clawvm("export").stdout)

    def erase_and_import(_):
        if store.objects() and exports:
            store.vm.erase_session("s")
            store.clawvm("import", exports.pop())

    assert not store.engine.run(watched(archive_session(store.engine.log, SCOPE), erase_and_import))
    assert store.vm.session("s").history() == HISTORY


def test_the_empty_object_stays_until_the_upload_can_no_longer_arrive(store):
    store.vm.session("s").append(HISTORY)
    store.leave_upload("s")
    with store.server.client() as client:
        client.config_set("maxmemory", 1)
        store.vm.erase_session("s")
        client.config_set("maxmemory", 0)
        collect(store)
        assert [path.read_bytes() for path in store.objects()] == [b""]

        let_time_pass(store, 600)
        collect(store)
        assert store.objects() == client.keys("*:released") == client.keys("*:uploads") == []


def test_an_upload_that_cannot_be_blocked_is_an_error_and_the_rest_is_deleted(store):
    store.vm.session("archived").append(HISTORY)
    store.archive()
    uploads = {}
    for name in "abcdefgh":
        store.vm.session(name).append(HISTORY)
        uploads[name] = store.leave_upload(name)
        store.vm.session(name).append([user("More.")])
    for name in "abcd":
        uploads[name].unlink()
        uploads[name].mkdir()

    with pytest.raises(ArchiveError):
        store.vm.erase_session("archived")
    assert store.objects() == sorted(uploads.values())
    assert [uploads[name].read_bytes() for name in "efgh"] == [b""] * 4


def test_an_object_is_deleted_even_if_its_server_s_clock_is_ahead(store):
    store.vm.session("s").append(HISTORY)
    store.archive()
    assert store.vm.session("s").history() == HISTORY
    let_time_pass(store, -5)
    store.vm.erase_session("s")
    assert store.objects() == []


def test_an_object_stays_if_a_power_cut_brings_its_stub_back(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", tmp_path.as_uri())
    with RedisServer() as server, closing(ArchivedStore(server, tmp_path)) as store:
        store.vm.session("s").append(HISTORY)
        store.archive()
        (file,) = server.folder.glob("appendonlydir/*incr.aof")
        wait_until(lambda: b"stub-" in file.read_bytes(), "Redis has written the stub")
        sizes = [file.stat().st_size]
        assert store.vm.session("s").history() == HISTORY

        def cut_the_power(effect):
            if isinstance(effect, Pause) and sizes:
                server.kill()
                os.truncate(file, sizes.pop())
                server.start()

        store.engine.run(watched(garbage.collect(store.engine.log), cut_the_power))
        with store.new_client() as vm:
            assert store.archived() == {"s"}
            assert vm.session("s").history() == HISTORY


def test_with_no_archive_and_no_worker_the_erasure_is_not_acknowledged(store, monkeypatch):
    store.vm.session("s").append(HISTORY)
    store.leave_upload("s")
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    with store.new_client() as vm, pytest.raises(ArchiveError, match="CLAWVM_ARCHIVE_URL"):
        vm.erase_session("s")
