"""Whether a scope is absent, live or archived. Nothing else decides it.

An archived scope keeps a stub: a log of one commit, with the `Archived` event and, for a session,
the `SessionOpened` that names its owner. It is read like any log, so asking costs no round trip.
"""

from __future__ import annotations

from typing import Literal

from clawvm.core.errors import NewerFormatError
from clawvm.core.table import PageTable

State = Literal["absent", "live", "archived"]


def state_of(table: PageTable) -> State:
    if table.archived:
        return "archived"
    return "live" if table.seq else "absent"


def require_in_redis(table: PageTable) -> None:
    """Raise for an archived scope, which must never pass for a new or an empty one."""
    if state_of(table) == "archived":
        raise NewerFormatError.of("this scope was moved to an archive")
