"""A real `clawvm-worker` process, and what it has yet to do."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from clawvm.store.keys import PARTITIONS, Partition

from .waiting import wait_until


class Worker:
    """`with Worker(url, "--lease", "1s", CLAWVM_PLUGINS=...) as worker:` kills it at the end."""

    def __init__(self, url, *options, **environment):
        self._command = [sys.executable, "-m", "clawvm_workers", "--url", url, *options]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CLAWVM_")}
        self._environment = inherited | {"no_proxy": "127.0.0.1"} | environment

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile(prefix="clawvm-worker-")
        self.process = subprocess.Popen(
            self._command,
            cwd=Path(__file__).parents[2],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        try:
            self.wait_for_log("Ready.")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None, f"it logs {text}")
        assert text in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


TASKS = (
    "outbox",
    "notes",
    "snapshot",
    "stages",
    "index",
    "summaries",
    "story",
    "embedding",
)


def backlog(client, tasks=TASKS):
    """How many scopes are waiting or leased. The outbox is read first, as work moves from it."""
    pipeline = client.pipeline(transaction=False)
    for task in tasks:
        for number in range(PARTITIONS):
            pipeline.zcard(Partition(number).due(task))
    return sum(pipeline.execute())


def catch_up(client, tasks=TASKS):
    wait_until(lambda: not backlog(client, tasks), "the workers have caught up")
