"""Places the archiving and erasure of a memory page among a session's turns."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal

from clawvm.core.memory import MemoryRow
from clawvm.core.pages import ScopeKind
from clawvm.engine.placements import version_at
from clawvm.server.inspector.moves import Incident, TurnFacts

Standing = Literal["live", "archived", "erased"]


def standing_at(row: MemoryRow, scope: ScopeKind, turn: TurnFacts) -> Standing:
    """Say how a turn found a page that the session had been sent."""
    seen = turn.seen.get(scope, 0)
    if not (version := version_at(row, seen)):
        return "erased"  # With its whole scope.
    revision = row.revisions[version - 1]
    if version == row.erased_through and row.erased_at > revision.seq:
        erased = row.erased_at <= seen
    else:
        # A row dates only its latest erasure, and no expiry. Either makes the next turn repack.
        erased = version <= row.erased_through and turn.repack == "erasure"
    return "erased" if erased else "archived" if revision.op == "archive" else "live"


def incidents(row: MemoryRow, scope: ScopeKind, turns: Sequence[TurnFacts]) -> Iterator[Incident]:
    """Yield each archiving and the latest erasure, if the session could see the scope by then."""
    found = [(each.seq, Incident(0, "archived")) for each in row.revisions if each.op == "archive"]
    if row.erased_at:
        found.append((row.erased_at, Incident(0, "erased")))
    for seq, incident in sorted(found):
        before = bisect_left(turns, seq, key=lambda turn: turn.seen.get(scope, 0))
        was_guests = scope == "user" and before < len(turns) and turns[before].repack == "claim"
        if before and not was_guests:
            yield incident._replace(turn=before)
