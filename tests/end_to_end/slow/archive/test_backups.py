"""`clawvm backup` and `clawvm restore`."""

import json

import pytest

from clawvm import ClawVM
from clawvm.store.tenants import TenantSettings
from tests.support.command import Command
from tests.support.histories import assistant, user
from tests.support.memory import everything_in
from tests.support.redis_server import RedisServer

HISTORY = [user("The code is zebra_4471."), assistant("Noted.")]


@pytest.fixture
def backups(store, tmp_path):
    store.vm.shared.create("rules", "Never deploy on Fridays.", type="constraint")
    store.vm.session("old", user="ann").append(HISTORY)
    store.archive()
    with store.new_client(namespace="other") as vm:
        vm.session("new", user="bo").append(HISTORY)
    store.engine.run(store.engine.log.tenants.write("other", TenantSettings(stored_bytes=10**9)))
    return tmp_path / "backups"


@pytest.fixture
def empty():
    with RedisServer() as server:
        yield server


def whole_store(url):
    return Command(url, namespace=None)


def test_a_backup_restores_every_namespace_into_an_empty_redis_and_archive(
    store, backups, empty, tmp_path, monkeypatch
):
    exports = {name: Command(store.url, name)("export").stdout for name in ("default", "other")}
    assert "3 scopes of 2 namespaces" in whole_store(store.url)("backup", backups.as_uri()).stdout
    assert store.archived() == {"old"}

    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", (tmp_path / "new archive").as_uri())
    for said in ("Restored 3 scopes", "Restored 0 of the 3 scopes"):
        assert said in whole_store(empty.url)("restore", backups.as_uri()).stdout

    for name, exported in exports.items():
        assert Command(empty.url, name)("export").stdout == exported
        Command(empty.url, name)("verify")
    with empty.client() as client:
        assert json.loads(client.get("clawvm:{p0}:other:settings")) == {"stored_bytes": 10**9}


def test_only_the_newest_are_kept_and_nothing_else_is_deleted(store, backups):
    (backups / "20200101T000000.000Z").mkdir(parents=True)
    (backups / "20200101T000000.000Z" / "000000.jsonl.gz").write_text("cut off")
    (backups / "notes.txt").write_text("mine")

    backup = whole_store(store.url)
    names = [backup.json("backup", backups.as_uri(), "--keep", 2)["name"] for _ in range(3)]

    assert sorted(path.name for path in backups.iterdir()) == [*names[1:], "notes.txt"]


def test_an_empty_store_does_not_push_out_the_backups(store, backups, empty):
    name = whole_store(store.url).json("backup", backups.as_uri())["name"]
    assert "is empty" in whole_store(empty.url)("backup", backups.as_uri(), "--keep", 1).stdout
    assert [path.name for path in backups.iterdir()] == [name]


def test_a_damaged_session_fails_the_backup_but_the_rest_is_saved(
    store, backups, empty, monkeypatch
):
    backup = whole_store(store.url)
    first = backup.json("backup", backups.as_uri())
    store.objects()[0].unlink()

    second = backup.json("backup", backups.as_uri(), "--keep", 1, code=1)

    assert (second["scopes"], second["deleted"]) == (first["scopes"] - 1, [])
    assert "session 'old'" in second["unreadable"][0]
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    assert whole_store(empty.url).json("restore", backups.as_uri())["name"] == first["name"]


def test_a_restore_refuses_the_old_archive_and_a_taken_id_before_it_writes(
    store, backups, empty, monkeypatch
):
    whole_store(store.url)("backup", backups.as_uri())
    restore = whole_store(empty.url)
    assert "no erasure would reach" in restore("restore", backups.as_uri(), code=1).stderr

    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    with ClawVM(empty.url) as vm:
        vm.session("old").append(HISTORY)
    before = everything_in(empty.url)
    assert "Nothing was written" in restore("restore", backups.as_uri(), code=1).stderr
    assert everything_in(empty.url) == before


def test_a_tenants_retention_is_in_place_before_its_sessions_arrive(
    store, backups, empty, monkeypatch
):
    store.clawvm("tenant", "set", "--session-retention", "forever", "--stored-bytes", "1")
    whole_store(store.url)("backup", backups.as_uri())
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")

    with empty.client() as client, client.monitor() as monitor:
        whole_store(empty.url)("restore", backups.as_uri())
        commands = (each["command"] for each in monitor.listen())
        first = next(each for each in commands if "forever" in each or "zebra" in each)

    assert "forever" in first
    assert Command(empty.url).json("tenant", "show") == store.clawvm.json("tenant", "show")


def test_a_damaged_or_unfinished_backup_restores_nothing(store, backups, empty):
    name = whole_store(store.url).json("backup", backups.as_uri())["name"]
    restore = whole_store(empty.url)
    (backups / name / "000000.jsonl.gz").write_bytes(b"")
    assert "is damaged" in restore("restore", backups.as_uri(), code=2).stderr
    (backups / name / "backup.json").unlink()
    assert "has no whole backup" in restore("restore", backups.as_uri(), code=2).stderr
    with empty.client() as client:
        assert client.keys() == []
