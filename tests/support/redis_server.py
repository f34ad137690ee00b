"""A real Redis or Valkey server for tests, on a unix socket or loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import redis

from clawvm.store.embedded.server_binary import find_server_binary
from tests.support.waiting import wait_until

# Read on import, as every test starts with the CLAWVM_* variables cleared.
_CHOSEN_BINARY = os.environ.get("CLAWVM_TEST_SERVER")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """`with RedisServer("--maxmemory", "32mb") as server:` runs one in a folder of its own.

    `url` is the unix socket, or a loopback port with `tcp=True`; it never holds the password.
    Data survives `stop()` or `kill()` followed by `start()`.
    """

    def __init__(self, *config, binary=None, tcp=False, password=None):
        self.binary = str(binary or _CHOSEN_BINARY or find_server_binary())
        self.port = free_port() if tcp else 0
        self.process = None
        self._password = password
        self._config = [str(argument) for argument in config]
        if password:
            self._config += ["--requirepass", password]

    def __enter__(self):
        # pytest's own temporary paths can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="clawvm-test-", dir="/tmp"))
        self.socket = self.folder / "redis.sock"
        self.url = f"redis://127.0.0.1:{self.port}" if self.port else f"unix://{self.socket}"
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)  # A rewrite can outlive its server.

    def client(self, **options):
        return redis.Redis.from_url(f"unix://{self.socket}", password=self._password, **options)

    def start(self):
        command = [
            self.binary,
            *("--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", str(self.socket)),
            *("--appendonly", "yes", "--appendfsync", "everysec", "--save", ""),
            *self._config,
        ]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_until(self._answers, "the test server answers")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended:\n{(self.folder / 'server.log').read_text()}")
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False
