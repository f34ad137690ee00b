"""Settings for `CLAWVM_PLUGINS`, with which a test can hold a worker at a chosen point."""

import os
import signal
from pathlib import Path

from clawvm import ToolPolicy

from .waiting import wait_until

TOOL = "fetch_report"


def first_line(text, chars):
    return f"resolved: {text.splitlines()[0]}"


POLICIES = {TOOL: ToolPolicy(resolver=first_line)}


class Gate:
    """While it is shut, a worker waits in the resolver: it has read a page and not committed."""

    def __init__(self, folder):
        self._shut, self._reached = Path(folder) / "shut", Path(folder) / "reached"
        self.environment = {"CLAWVM_PLUGINS": f"{__name__}:gated", "GATE": str(folder)}

    def shut(self):
        self._reached.unlink(missing_ok=True)
        self._shut.touch()

    def open(self):
        self._shut.unlink(missing_ok=True)

    def wait_for_worker(self):
        wait_until(self._reached.exists, "a worker is at the gate")

    def resolve(self, text, chars):
        if self._shut.exists():
            self._reached.touch()
            wait_until(lambda: not self._shut.exists(), "the gate opens")
        return first_line(text, chars)


def gated():
    return {"tool_policies": {TOOL: ToolPolicy(resolver=Gate(os.environ["GATE"]).resolve)}}


def frozen_before_its_first_job():
    from rq import SimpleWorker

    execute = SimpleWorker.execute_job

    def freeze(*arguments):
        SimpleWorker.execute_job = execute
        os.kill(os.getpid(), signal.SIGSTOP)
        execute(*arguments)
        print("Ran the late job.", flush=True)

    SimpleWorker.execute_job = freeze
    return {"tool_policies": POLICIES}
