"""A store with an archive in a folder, and what an operator would see of it."""

import gzip
from contextlib import closing

import pytest

from clawvm import ClawVM
from clawvm.engine.archiving import archive_idle, archive_session
from clawvm.engine.engine import SyncEngine
from clawvm.engine.inspection import Inspector
from clawvm.store.keys import Scope
from tests.support.command import Command
from tests.support.interruptions import KilledError, watched
from tests.support.redis_server import RedisServer


class ArchivedStore:
    def __init__(self, server, folder):
        self.server, self.url, self.folder = server, server.url, folder
        self.clawvm = Command(server.url)
        self.engine = SyncEngine.create(server.url)
        self.vm = ClawVM(server.url)

    def close(self):
        self.vm.close()
        self.engine.close()

    def new_client(self, **options):
        return closing(ClawVM(self.url, **options))

    def archive(self):
        self.engine.run(archive_idle(self.engine.log, 0, None))

    def archived(self):
        return {row["session"] for row in Inspector(self.engine).sessions() if row["archived"]}

    def objects(self):
        return sorted(self.folder.glob("sessions/*/*"))

    def archived_text(self):
        return b"".join(gzip.decompress(path.read_bytes()) for path in self.objects()).decode()

    def leave_upload(self, session):
        """Kill a move as soon as it has written its object, and return the object's path."""
        before = set(self.objects())

        def kill(_):
            if set(self.objects()) - before:
                raise KilledError

        move = archive_session(self.engine.log, Scope("default", "session", session))
        with pytest.raises(KilledError):
            self.engine.run(watched(move, kill))
        (path,) = set(self.objects()) - before
        return path


@pytest.fixture(scope="module")
def own_server():
    """A store has one archive, so these tests cannot share the usual server."""
    with RedisServer("--appendfsync", "always", "--appendonly", "no") as server:
        yield server


@pytest.fixture
def store(own_server, tmp_path, monkeypatch):
    with own_server.client() as client:
        client.flushall()
        client.config_set("maxmemory", 0)
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", (tmp_path / "archive").as_uri())
    with closing(ArchivedStore(own_server, tmp_path / "archive")) as store:
        yield store
