"""One round: start everything, inject the faults in the seed's order, and gather the record."""

import contextlib
import gzip
import json
import os
import random
from dataclasses import dataclass
from unittest import mock

from clawvm import ClawVM
from clawvm.admin.verification import verify_namespace
from clawvm.engine.inspection import Inspector
from clawvm.store.archive.packing import unpack
from tests.support.redis_server import RedisServer
from tests.support.topologies import Cluster, Sentinel, Single

from . import diaries, faults, workload
from .fleet import Fleet
from .moves import WithArchive
from .views import requests_of, view_of

TOPOLOGIES = {"single": Single, "sentinel": Sentinel, "cluster": Cluster, "archive": WithArchive}
# Only "strict" waits for replicas, and only it may lose nothing.
DURABILITIES = {
    "strict": ("--appendfsync", "always"),
    "async": ("--appendfsync", "always"),
    "everysec": ("--appendfsync", "everysec"),
    "none": ("--appendonly", "no"),
}
# With fewer, no session would grow large enough to be repacked or to interest a worker.
_FEWEST_OPERATIONS = 220


@dataclass(frozen=True, kw_only=True)
class Round:
    seed: int
    topology: str = "single"
    durability: str = "strict"
    faults: tuple[str, ...] = ()
    workers: int = 2
    between: int = 20
    """Operations acknowledged between one fault and the next."""
    bug: str | None = None

    def play(self, folder):
        """The record, which is also left in the folder."""
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(TOPOLOGIES[self.topology](*DURABILITIES[self.durability]))
            url, queue_url = store.url, None
            if self.durability == "strict" and store.replicas:
                url += f"?wait_replicas={store.replicas}"
            if self.topology == "cluster":
                queue_url = stack.enter_context(RedisServer()).url
            environment = store.environment if self.topology == "archive" else {}
            with ClawVM(url, workload.NAMESPACE) as vm:
                workload.prepare(vm)
            drops = faults.DROP_REPLIES in self.faults
            options = {"bug": self.bug, "queue_url": queue_url, "environment": environment}
            fleet = Fleet(folder, url, self.seed, drops=drops, **options)
            stack.enter_context(fleet)
            injected = self._disturb(store, fleet)
            with mock.patch.dict(os.environ, environment):
                record = self._settle(store, fleet, url)
        injected += [faults.DROP_REPLIES] * len(fleet.records("dropped"))
        record |= {"planned": self.faults, "injected": injected, "journal": fleet.records()}
        (folder / "record.json").write_text(json.dumps(record))
        return json.loads((folder / "record.json").read_text())

    def _disturb(self, store, fleet):
        for _ in range(self.workers):
            fleet.start_worker()
        for name in workload.AGENTS:
            fleet.start_agent(name)
        fleet.start_archiver()
        chance = random.Random(self.seed)
        order = [name for name in self.faults if name != faults.DROP_REPLIES]
        chance.shuffle(order)
        for name in order:
            fleet.wait_for_progress(self.between)
            faults.BY_NAME[name](store, fleet, chance)
        done = len(fleet.records("acknowledged"))
        fleet.wait_for_progress(max(self.between, _FEWEST_OPERATIONS - done))
        return order

    def _settle(self, store, fleet, url):
        fleet.signal_all("stop", "stopped")
        fleet.kill_archiver()
        with ClawVM(url, workload.NAMESPACE) as vm:
            for name in workload.SESSIONS:
                workload.session_of(vm, name).close()  # This commits what is still staged.
            diaries.touch(vm, "u1")
        if self.workers:
            fleet.wait(lambda: not _backlog(store), "the workers have caught up")
        # Counted before any search, which drops one that was built amid an erasure.
        checkpoints = diaries.checkpoints_in(store.primaries())
        fleet.signal_all("settled", "view")
        views = {f"agent {n}": r["view"] for n, r in enumerate(fleet.records("view"), 1)}
        with ClawVM(url, workload.NAMESPACE) as vm:
            views["a new client"] = view_of(vm)
            damage = [str(problem) for problem in verify_namespace(vm.engine).problems]
            events = (
                event for name in workload.SESSIONS for event in Inspector(vm.engine).log(name)
            )
            notes = sum("notes_made" in event.values() for event in events)
        _delete_snapshots(store)
        with ClawVM(url, workload.NAMESPACE) as vm:
            return {
                "final": view_of(vm),
                "requests": requests_of(vm, _turns_to_rebuild(fleet)),
                "views": views,
                "damage": damage,
                "secrets_found": diaries.found_by(vm, workload.AGENTS.values()),
                "secrets_left": diaries.left_in(store.primaries(), _archived(store)),
                "workers": {"started": self.workers, "commits": notes, "checkpoints": checkpoints},
            }


def _turns_to_rebuild(fleet):
    """Some of each session's, and always its last. Rebuilding one reads the log up to it."""
    sessions = {r["op"]["id"]: r["op"].get("session") for r in fleet.records("begin")}
    turns = {name: set() for name in workload.SESSIONS}
    for record in fleet.records("acknowledged"):
        if "turn" in record["result"]:
            turns[sessions[record["id"]]].add(record["result"]["turn"])
    return {name: sorted(each)[:: -1 - len(each) // 6] for name, each in turns.items()}


def _backlog(store):
    patterns = ("clawvm:{p*}:outbox", "clawvm:{p*}:task/*:due")
    return any(node.command("KEYS", each) for each in patterns for node in store.primaries())


def _archived(store):
    objects = store.objects() if isinstance(store, WithArchive) else {}
    return {
        f"{name} of {unpack(body).scope.path}": gzip.decompress(body)
        for name, body in objects.items()
        if body  # An empty one blocks an upload.
    }


def _delete_snapshots(store):
    for node in store.primaries():
        for key in node.command("KEYS", "*:snapshot"):
            node.command("DEL", key)
