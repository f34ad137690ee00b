"""An agent's process: a real client that works through its plan and records each step."""

import itertools
import os
import random
import signal
import time
import traceback

import redis.connection

from clawvm import ClawVM, StoreUnavailableError
from tests.support.contract import count
from tests.support.waiting import wait_until

from . import planted, workload
from .journal import Journal
from .views import view_of

_PAUSE = 0.06
_TIMEOUT = 2.0

count("Agents are forked from a process that has the vocabulary loaded, so they restart at once.")


class Saboteur:
    """Sits under the client's connections, and strikes once Redis has answered a commit."""

    def __init__(self, journal):
        self.drops, self._dying = 0, False
        read = redis.connection.Connection.read_response

        def read_response(connection, *arguments, **options):
            reply = read(connection, *arguments, **options)
            if isinstance(reply, list) and reply[:1] == [b"written"]:
                if self._dying:
                    os.kill(os.getpid(), signal.SIGKILL)
                if self.drops:
                    self.drops -= 1
                    journal.write("dropped")
                    connection.disconnect()
                    raise redis.ConnectionError("Connection closed by server.")
            return reply

        redis.connection.Connection.read_response = read_response
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_dying", True))


def run(folder, url, seed, name, drops, bug):
    journal = Journal(folder / f"{name}.jsonl")
    try:
        if bug:
            planted.BUGS[bug](name)
        saboteur = Saboteur(journal)
        vm = ClawVM(url, workload.NAMESPACE, timeout=_TIMEOUT)
        journal.write("started", pid=os.getpid())
        parent = os.getppid()
        for op in _remaining(journal, workload.plan(seed, name)):
            chance = random.Random(f"{seed}/{op['id']}")
            # One lost reply is for the client's own retry. Several get through to the caller.
            saboteur.drops = chance.choices([0, 1, 5], [88, 11, 1])[0] if drops else 0
            _attempt(vm, op, journal)
            if (folder / "stop").exists() or os.getppid() != parent:
                break
            time.sleep(chance.random() * _PAUSE)
        journal.write("stopped")
        wait_until((folder / "settled").exists, "the run has settled", 180)
        journal.write("view", view=view_of(vm))
    except Exception:
        journal.write("crashed", error=traceback.format_exc())


def _remaining(journal, plan):
    begun = {r["op"]["id"]: r["op"] for r in journal.read() if r["event"] == "begin"}
    ended = {r["id"] for r in journal.read() if r["event"] == "acknowledged"}
    again = [op for op in begun.values() if op["kind"] in workload.REPEATABLE]
    return itertools.chain(
        (op for op in again if op["id"] not in ended), itertools.islice(plan, len(begun), None)
    )


def _attempt(vm, op, journal):
    deadline = time.monotonic() + 120
    journal.write("begin", op=op)
    while True:
        try:
            journal.write("acknowledged", id=op["id"], result=workload.perform(vm, op))
            return
        except StoreUnavailableError as error:
            journal.write("failed", id=op["id"], code=error.code, error=str(error))
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)
        if op["kind"] not in workload.REPEATABLE:
            return
