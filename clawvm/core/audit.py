"""Audit records: who changed what, and when. They hold no text, and no user's or session's id."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from clawvm.core.actors import RETENTION, actor_now
from clawvm.core.events import Claimed, Event, PageErased, PageWritten
from clawvm.core.pages import ScopeKind, message_number
from clawvm.core.table import PageTable
from clawvm.core.texts import fingerprint

Action = Literal[
    "rule",
    "write",
    "model_write",
    "erase_page",
    "erase_message",
    "erase_session",
    "erase_user",
    "retention",
    "claim",
    "import",
    "restore",
    "settings",
]
Record = dict[str, Any]

KEEP_SECONDS = 400 * 86_400
MOST_RECORDS: dict[Action, int] = {
    "rule": 100_000,
    "write": 10_000,
    "model_write": 10_000,
    "erase_page": 100_000,
    "erase_message": 100_000,
    "erase_session": 100_000,
    "erase_user": 0,
    "retention": 100_000,
    "claim": 100_000,
    "import": 10_000,
    "restore": 0,
    "settings": 0,
}
"""How many a tenant keeps of each action, so that none pushes out another's. 0 is no limit."""

_PAGES_PER_RECORD = 20
_RULE_TYPES = ("bootstrap", "constraint")


def pseudonym(namespace: str, kind: str, name: str) -> str:
    """Stand in for an id, which may be an email address and must not outlast its erasure."""
    return "#" + fingerprint([namespace, kind, name])[:20]


def hidden_actor(namespace: str, actor: str) -> str:
    """Spell an actor whose name is also a user's id, as an OIDC subject often is."""
    name = actor.partition(":")[2] or actor
    return actor.removesuffix(name) + pseudonym(namespace, "user", name)


def record(
    action: Action,
    namespace: str,
    scope: ScopeKind | None = None,
    *,
    user: str | None = None,
    session: str | None = None,
    guest: str | None = None,
    **details: Any,
) -> Record:
    """Make the record of something that the current actor is doing."""
    actor = actor_now()
    if action.startswith("erase") and actor == RETENTION:
        action = "retention"
    if {actor, actor.partition(":")[2]} & {user, guest}:
        actor = hidden_actor(namespace, actor)
    micros = time.time_ns() // 1_000
    made = {
        "id": f"{micros:016}-{os.urandom(4).hex()}",
        "actor": actor,
        "action": action,
        "scope": scope,
        "user": user and pseudonym(namespace, "user", user),
        "guest": guest and pseudonym(namespace, "user", guest),
        "session": session and pseudonym(namespace, "session", session),
    }
    return {name: value for name, value in (made | details).items() if value is not None}


def record_of_scope(
    action: Action, scope: tuple[str, ScopeKind, str], owner: str | None, **details: Any
) -> Record:
    """Make a record about a scope. `owner` is the user whose session it is."""
    namespace, kind, name = scope
    user, session = name if kind == "user" else owner, name if kind == "session" else None
    return record(action, namespace, kind, user=user, session=session, **details)


def records_of_commit(
    scope: tuple[str, ScopeKind, str], owner: str | None, table: PageTable, events: Sequence[Event]
) -> list[Record]:
    """Make the records of a commit to this table. A turn has none."""
    namespace, kind, _ = scope
    records: list[Record] = []
    changes: dict[Action, list[Record]] = defaultdict(list)
    for event in events:
        if type(event) is PageWritten:
            action, op = _kind_of_write(kind, table, event), str(event.op)
        elif type(event) is PageErased and event.expired:
            action, op = "retention", "erase"
        elif type(event) is PageErased and not event.in_part:
            action, op = "erase_message" if event.message else "erase_page", "erase"
        else:
            if type(event) is Claimed:
                guest = table.transcript.opened and table.transcript.opened.user
                records.append(record_of_scope("claim", scope, owner, guest=guest))
            continue
        # A model may name a user's page after what it says.
        is_plain = kind == "shared" or message_number(event.page)
        page = event.page if is_plain else pseudonym(namespace, "page", event.page)
        changes[action].append({"page": page, "op": op})
    for action, pages in changes.items():
        for start in range(0, len(pages), _PAGES_PER_RECORD):
            some = pages[start : start + _PAGES_PER_RECORD]
            records.append(record_of_scope(action, scope, owner, pages=some))
    return records


def _kind_of_write(scope: ScopeKind, table: PageTable, write: PageWritten) -> Action:
    if write.by == "model":
        return "model_write"
    row = table.memory.live(write.page)
    before_and_after = [(write.pin, write.type), *([(row.head.pin, row.head.type)] if row else [])]
    is_rule = any(pin == "hard" or kind in _RULE_TYPES for pin, kind in before_and_after)
    return "rule" if is_rule and scope != "session" else "write"
