"""`clawvm serve` as a real process on loopback."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support.waiting import wait_until


def token(name):
    return f"{name}-0123456789abcdef"


def grant(name, namespace, role, user=None):
    return {"token": token(name), "namespace": namespace, "role": role, "user": user}


class Service:
    """`with Service(url, grants) as service:` runs one on a port of the system's choosing."""

    def __init__(self, url, grants=(), flags=(), **variables):
        self._flags = [str(flag) for flag in flags]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("CLAWVM_", "OTEL_"))}
        own = {"CLAWVM_URL": url, "CLAWVM_TOKENS": json.dumps(grants)}
        self._environment = inherited | own | {"OTEL_TRACES_EXPORTER": "none"} | variables
        self._clients = {}

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "service.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "clawvm", "serve", "--port", "0", *self._flags],
                env=self._environment,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._listening, "the service listens")
        except BaseException:
            self.__exit__()
            raise
        self.port = int(self._listening()[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.close()
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def __call__(self, name=None):
        """A client that sends the token of this name."""
        if name not in self._clients:
            headers = {"Authorization": f"Bearer {token(name)}"} if name else {}
            self._clients[name] = httpx.Client(
                base_url=self.url, headers=headers, timeout=60, trust_env=False
            )
        return self._clients[name]

    @property
    def log(self):
        return self._log.read_text()

    def _listening(self):
        assert self.process.poll() is None, self.log
        return re.search(r"running on http://127\.0\.0\.1:(\d+)", self.log)
