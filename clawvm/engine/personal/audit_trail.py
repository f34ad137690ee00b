"""Describes the audit records about a user, without the names of other people."""

from __future__ import annotations

from collections.abc import Iterable

from clawvm.core.actors import RETENTION
from clawvm.core.audit import Record, hidden_actor, pseudonym
from clawvm.core.pages import message_number
from clawvm.engine.context import Context
from clawvm.engine.personal.owner import Owner
from clawvm.engine.personal.stored import moment
from clawvm.engine.placements import Report
from clawvm.store import audit
from clawvm.store.effects import Op

_ALL = 2**53


def audit_trail(context: Context, user: str, owner: Owner) -> Op[list[Report]]:
    """List what was done to a user's data and what they did as an actor, oldest first."""
    namespace, sessions = context.namespace, owner.sessions.values()

    def by_pseudonym(kind: str, names: Iterable[str]) -> dict[str, str]:
        return {pseudonym(namespace, kind, name): name for name in names}

    signed_in = f"oidc:{user}"
    queries = [audit.Query(user=pseudonym(namespace, "user", user)), audit.Query(actor=signed_in)]
    queries += (
        audit.Query(session=pseudonym(namespace, "session", each.id), since=each.started - 1)
        for each in sessions
        if (kept := each.table.transcript).claimed or (kept.opened and kept.opened.user is None)
    )
    records: dict[str, Record] = {}
    for query in queries:
        found = yield from audit.find(context.log, namespace, query, _ALL)
        records |= {record["id"]: record for record in found.records}

    own_sessions = by_pseudonym("session", (each.id for each in sessions))
    scopes = (owner.user_pages, *owner.session_pages.values())
    written = (page for pages in scopes for page, own in pages.items() if own.added)
    own_pages = by_pseudonym("page", written)
    left_out = by_pseudonym("session", owner.withheld_sessions)
    actors = {RETENTION: "retention", signed_in: "the user"}
    actors[hidden_actor(namespace, signed_in)] = "the user"

    def describe(record: Record) -> Report:
        session = own_sessions.get(record.get("session", ""))
        is_theirs = session or record.get("user") == pseudonym(namespace, "user", user)
        changes = record.get("pages", ()) if is_theirs else ()
        return {
            "at": moment(audit.with_time(record)["at"]),
            "action": record["action"],
            "by": actors.get(record["actor"], "an application or an operator"),
            "session": session,
            "pages": [
                {"page": page if message_number(page) else own_pages.get(page), "op": change["op"]}
                for change in changes
                if (page := change["page"])
            ],
        }

    return [describe(r) for _, r in sorted(records.items()) if r.get("session") not in left_out]
