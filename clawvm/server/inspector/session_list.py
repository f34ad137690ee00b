"""Lists the sessions that a caller may see."""

from __future__ import annotations

from clawvm.engine import listing
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector.windows import window
from clawvm.store.effects import Op

# Each listed session is loaded into the cache that turns use too.
_SESSIONS_SHOWN = 20


def list_sessions(caller: Caller, search: str, user: str | None, offset: int) -> Op[Report]:
    log, namespace, user = caller.engine.log, caller.engine.namespace, caller.acting_for(user)
    written = yield from listing.sessions_by_recency(log, namespace, user)
    found = [s for s in written if search.casefold() in s.id.casefold()]
    shown, place = window(found, offset, _SESSIONS_SHOWN)
    items = []
    for scope in shown:
        report = yield from listing.describe_session(log, scope, written[scope])
        if report and user in (None, report["user"]):
            items.append(report)
    return place | {"items": items}
