"""One process's copy of a scope's page table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from clawvm.core import events
from clawvm.core.draft import Caches
from clawvm.core.events import Commit
from clawvm.core.table import PageTable
from clawvm.store.keys import Keys, Scope
from clawvm.store.locks import ScopeLock

Cursor = tuple[int, str]


def parse_entries(entries: Sequence[Any]) -> list[Commit]:
    return [events.decode(*position(entry), entry[1][3]) for entry in entries]


def position(entry: Any) -> Cursor:
    return int(entry[0][2:]), entry[1][1].decode()


@dataclass(slots=True)
class Usage:
    """What has passed through one replica's caches, and so may be in them."""

    identity: object = None
    stored: int = 0
    """Bytes of text that it committed or fetched."""
    given: int = 0
    """Bytes of the history that the caller last passed."""
    fetched: set[str] = field(default_factory=set)
    indexed: dict[str, int] = field(default_factory=dict)
    """Of a user's scope, the passages in the index of each group of their sessions."""
    charged: int = 0
    """Its size in the cache of scopes."""


class Replica:
    def __init__(self, scope: Scope, keys: Keys) -> None:
        self.scope, self.keys = scope, keys
        self.lock, self.usage = ScopeLock(), Usage()
        self.generation = 0
        """Rises whenever the log turns out to be another one than was read."""
        self.forget()

    @property
    def cursor(self) -> Cursor:
        return self.table.seq, self.table.commit_id

    def forget(self) -> None:
        self.table = PageTable()
        self.caches = Caches()
        self.loaded = False
        self.snapshot_seq = 0
        self.confirmed: Cursor = self.cursor
        """The latest that Redis's own replicas are known to hold."""
        self.generation += 1

    def load(self, table: PageTable, snapshot_seq: int) -> None:
        self.table, self.caches = table, Caches()
        self.loaded, self.snapshot_seq = True, snapshot_seq

    def advance(self, start: Cursor, commits: Sequence[Commit]) -> None:
        """Apply the commits that follow `start`, but for those another operation applied first."""
        if not self.loaded:
            return
        if commits and self.lock.loans:
            self.table = self.table.copy_for(commits)
        try:
            for commit in commits:
                if self.cursor == start:
                    self.table.apply(commit)
                    if self.table.memory.erased_at == commit.seq:
                        self.caches = Caches()
                start = commit.seq, commit.id
        except BaseException:
            self.forget()  # An interrupt must not leave half a commit applied.
            raise
