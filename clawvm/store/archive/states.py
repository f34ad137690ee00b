"""Whether a scope is absent, live or archived. Nothing else decides it.

An archived session keeps a stub: a log whose first commit names its owner and its object. It is
read like any log, so asking costs no round trip. Only an erasure ever adds to it.
"""

from __future__ import annotations

import os
from typing import Literal

from clawvm.core import events
from clawvm.core.events import Archived, Commit, Event
from clawvm.core.table import PageTable

State = Literal["absent", "live", "archived"]

STUB = "stub-"
"""How the id of a stub's first commit starts, by which scripts know it."""


def state_of(table: PageTable) -> State:
    if table.archived:
        return "archived"
    return "live" if table.seq else "absent"


def stub_for(table: PageTable, archived: Archived) -> Commit:
    """Make the commit that stands for a session. It has the time of the session's last use."""
    transcript = table.transcript
    kept: list[Event | None] = [transcript.opened]
    if transcript.claimed and transcript.opened and transcript.opened.user:
        kept.append(events.Claimed(user=transcript.opened.user))
    if transcript.remember is not None:
        kept.append(events.Remembering(group=transcript.remember))
    if transcript.borrows_from:
        kept.append(events.Borrowing(sessions=tuple(sorted(transcript.borrows_from))))
    kept += [transcript.withdrawn, archived]
    return Commit(1, STUB + os.urandom(8).hex(), table.used_at, "", [*filter(None, kept)])
