"""An upload that an erasure overtakes never shows its text."""

import itertools

import pytest

from clawvm import ArchiveError
from clawvm.engine.archiving import archive_session
from clawvm.store.archive import garbage
from clawvm.store.archive.objects import Folder
from clawvm.store.keys import Scope
from tests.support.histories import assistant, user
from tests.support.interruptions import watched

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


def test_the_empty_object_stays_until_the_upload_can_no_longer_arrive(store):
    store.vm.session("s").append(HISTORY)
    store.leave_upload("s")
    with store.server.client() as client:
        client.config_set("maxmemory", 1)
        store.vm.erase_session("s")
        client.config_set("maxmemory", 0)
        store.engine.run(garbage.collect(store.engine.log))
        assert [path.read_bytes() for path in store.objects()] == [b""]

        (released,) = client.keys("*:released")
        client.zincrby(released, -600, client.zrange(released, 0, 0)[0])
        store.engine.run(garbage.collect(store.engine.log))
        assert store.objects() == client.keys("*:released") == client.keys("*:uploads") == []


def test_an_upload_that_cannot_be_blocked_is_an_error_and_the_rest_is_deleted(store):
    store.vm.session("archived").append(HISTORY)
    store.archive()
    store.vm.session("s").append(HISTORY)
    upload = store.leave_upload("s")
    upload.unlink()
    upload.mkdir()
    store.vm.session("s").append([user("More.")])

    with pytest.raises(ArchiveError):
        store.vm.erase_session("archived")
    assert store.objects() == [upload]


def test_with_no_archive_and_no_worker_the_erasure_is_not_acknowledged(store, monkeypatch):
    store.vm.session("s").append(HISTORY)
    store.leave_upload("s")
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    with store.new_client() as vm, pytest.raises(ArchiveError, match="CLAWVM_ARCHIVE_URL"):
        vm.erase_session("s")
