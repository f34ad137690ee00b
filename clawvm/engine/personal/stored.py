"""A whole scope in memory, which the usual readers of pages can read with no more I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from clawvm.core.draft import AllTexts, Caches, Draft
from clawvm.core.events import Event, decode
from clawvm.core.table import PageTable
from clawvm.store.archive.dumps import Dump
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.turn import refs

E = TypeVar("E", bound=Event)


class Stored:
    """One scope as it was at one commit."""

    def __init__(self, dump: Dump) -> None:
        self.id, self.table = dump.scope.id, PageTable()
        self.commits = [decode(*entry) for entry in dump.entries]
        for commit in self.commits:
            self.table.apply(commit)
        self.draft = Draft(self.table, Caches(), AllTexts(dump.texts))

    @property
    def started(self) -> float:
        """When it was first written. An erased session may have had its id before that."""
        return self.commits[0].at

    def events(self, kind: type[E]) -> Iterator[tuple[float, E]]:
        """Yield the events of one kind, each with its time."""
        for commit in self.commits:
            yield from ((commit.at, each) for each in commit.events if isinstance(each, kind))

    def staged_writes(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield the writes that wait in a session, each with the scope that it is for."""
        for name, stage in self.table.memory.stages.items():
            yield from ((stage.scope, each) for each in self.draft.text(refs.stage(name)) or ())


def read_stored(log: Log, scope: Scope) -> Op[Stored]:
    """Read a scope from Redis or from the archive, and leave it there."""
    dump = yield from dump_whole(log, scope)
    stored: Stored = yield Blocking(lambda: Stored(dump))
    return stored


def moment(at: float) -> str:
    """Spell a time as ISO 8601 in UTC, which people and programs can both read."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
