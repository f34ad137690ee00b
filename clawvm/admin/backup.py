"""Copying a namespace out of Redis, and back in."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from clawvm.admin.export_file import ExportReader
from clawvm.admin.files import open_text
from clawvm.core.errors import WriteRejectedError
from clawvm.core.pages import ScopeKind
from clawvm.engine.engine import SyncEngine
from clawvm.store.archive.dumps import Dump, dump_scope
from clawvm.store.archive.restore import occupant, restore_scope
from clawvm.store.keys import Scope
from clawvm.store.replication import confirm_scope

# A session refers to the scopes before it. Read in reverse and written in this order, whatever it
# refers to is there, and so is every staged write that it records as committed.
_WIDEST_FIRST: tuple[ScopeKind, ...] = ("shared", "user", "session")
_NAMED_IN_ERROR = 5


class Restored(NamedTuple):
    scope: Scope
    commits: int
    created: bool


def dump_namespace(engine: SyncEngine) -> Iterator[Dump]:
    """Yield every scope of the namespace, with its log and its text."""
    run, log = engine.run, engine.log
    for kind in reversed(_WIDEST_FIRST):
        for scope in sorted(run(log.scopes(engine.namespace))):
            if scope.kind == kind and (dump := run(dump_scope(log, scope))).entries:
                yield dump


def restore_namespace(engine: SyncEngine, path: Path) -> list[Restored]:
    """Restore the scopes of an export file.

    Nothing is written until the whole file has been checked, and every scope's place.
    """
    run, log = engine.run, engine.log
    with open_text(path) as file:
        reader = ExportReader(file, str(path), engine.namespace)
        found = [(dump.scope, dump.entries[-1], bookmark) for bookmark, dump in reader.scopes()]
        found.sort(key=lambda each: _WIDEST_FIRST.index(each[0].kind))
        occupants = {scope: run(occupant(log, scope, last)) for scope, last, _ in found}
        if taken := [scope for scope, held in occupants.items() if held == "other"]:
            raise _refusal(taken, "Nothing was written.")
        restored = []
        for scope, last, bookmark in found:
            absent = occupants[scope] == "none"
            lost_race = absent and not run(restore_scope(log, reader.scope_at(bookmark)))
            if lost_race and run(occupant(log, scope, last)) != "same":
                raise _refusal([scope], "It was written to during the import, which stopped there.")
            if not absent:  # An earlier try may not have reached the replicas.
                run(confirm_scope(log, scope))
            restored.append(Restored(scope, last.seq, absent))
        return restored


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
