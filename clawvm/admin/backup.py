"""Copying a namespace out of Redis, and back in."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from clawvm.admin.export_file import Bookmark, ExportReader, require_restorable
from clawvm.admin.files import open_text
from clawvm.core import events
from clawvm.core.errors import DAMAGE, StoreUnavailableError, WriteRejectedError
from clawvm.core.pages import ScopeKind
from clawvm.engine.engine import SyncEngine
from clawvm.store.archive.dumps import Dump, Entry
from clawvm.store.archive.reading import dump_whole
from clawvm.store.archive.restore import restore_scope
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.replication import confirm_scope

# A session refers to the scopes before it. Read in reverse and written in this order, whatever it
# refers to is there, and so is every staged write that it records as committed.
_WIDEST_FIRST: tuple[ScopeKind, ...] = ("shared", "user", "session")
_NAMED_IN_ERROR = 5


class Restored(NamedTuple):
    scope: Scope
    commits: int
    created: bool
    written: float


def dump_namespace(engine: SyncEngine, unreadable: list[str] | None = None) -> Iterator[Dump]:
    """Yield every scope of the namespace, with its log and its text, archived or not.

    Given a list, it notes there each scope that is damaged, instead of raising.
    """
    run, log = engine.run, engine.log
    for kind in reversed(_WIDEST_FIRST):
        for scope in sorted(s for s in run(log.scopes(engine.namespace)) if s.kind == kind):
            try:
                dump = run(dump_whole(log, scope))
                require_restorable(dump)
            except StoreUnavailableError as error:
                if unreadable is None or error.code not in DAMAGE:
                    raise
                unreadable.append(f"{scope_name(scope)} of namespace {scope.namespace!r}: {error}")
            else:
                yield from [dump] if dump.entries else []


def restore_namespace(engine: SyncEngine, path: Path) -> list[Restored]:
    """Restore the scopes of an export file."""
    with open_text(path) as file:
        return restore_export(engine, ExportReader(file, str(path), engine.namespace))


def check_export(
    engine: SyncEngine, reader: ExportReader
) -> list[tuple[Scope, Entry, Bookmark, bool]]:
    """Raise unless an export can be restored. List its scopes, with whether each is absent."""
    found = [(dump.scope, dump.entries[-1], bookmark) for bookmark, dump in reader.scopes()]
    found.sort(key=lambda each: _WIDEST_FIRST.index(each[0].kind))
    occupants = {scope: engine.run(_occupant(engine.log, scope, last)) for scope, last, _ in found}
    if taken := [scope for scope, held in occupants.items() if held == "other"]:
        raise _refusal(taken, "Nothing was written.")
    return [(*each, occupants[each[0]] == "none") for each in found]


def restore_export(engine: SyncEngine, reader: ExportReader) -> list[Restored]:
    """Restore an export. Nothing is written until all of it is checked, and every scope's place."""
    run, log, restored = engine.run, engine.log, []
    for scope, last, bookmark, absent in check_export(engine, reader):
        lost_race = absent and not run(restore_scope(log, reader.scope_at(bookmark)))
        if lost_race and run(_occupant(log, scope, last)) != "same":
            raise _refusal([scope], "It was written to during the import, which stopped there.")
        if not absent:  # An earlier try may not have reached the replicas.
            run(confirm_scope(log, scope))
        restored.append(Restored(scope, last.seq, absent, events.decode(*last).at))
    return restored


def _occupant(log: Log, scope: Scope, last: Entry) -> Op[Literal["none", "same", "other"]]:
    """Say whether the stored scope has this commit, whatever came after it."""
    keys = yield from log.keys(scope)
    if (yield from log.holds({keys: (last.seq, last.id)})):
        return "same"
    stored = yield from dump_whole(log, scope)
    if any(entry[:2] == last[:2] for entry in stored.entries):
        return "same"
    return "other" if stored.entries or stored.texts else "none"


def scope_name(scope: Scope) -> str:
    return "the shared scope" if scope.kind == "shared" else f"{scope.kind} {scope.id!r}"


def _refusal(taken: list[Scope], outcome: str) -> WriteRejectedError:
    names = ", ".join(map(scope_name, taken[:_NAMED_IN_ERROR]))
    if len(taken) > _NAMED_IN_ERROR:
        names += f" and {len(taken) - _NAMED_IN_ERROR:,} more"
    return WriteRejectedError(
        f"Namespace {taken[0].namespace!r} already holds other data in {names}. {outcome} "
        "Import into an empty namespace.",
        code="ALREADY_EXISTS",
    )
