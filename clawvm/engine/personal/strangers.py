"""Finds what the proxy's other callers left under a user's id or in a user's session."""

from __future__ import annotations

from collections.abc import Iterable

from clawvm.core.events import Claimed, MessageAdded, NameHeld, SessionOpened, SlotSet
from clawvm.core.person_groups import is_person_group
from clawvm.engine.personal.stored import Stored
from clawvm.turn import refs


def groups_of_strangers(sessions: Iterable[Stored], memory: Stored) -> set[str]:
    """Return the proxy's groups for end users, if there are several: none is known as theirs."""
    named = {session.table.transcript.remember or "" for session in sessions}
    # A fact can outlast the session that it was drawn from.
    rows = memory.table.memory.rows.values()
    named.update(each.drawn.group for row in rows for each in row.revisions if each.drawn)
    groups = set(filter(is_person_group, named))
    return groups if len(groups) > 1 else set()


def left_by_other_callers(session: Stored) -> set[str]:
    """Name the text of callers whose first request failed before another took the proxy's name."""
    holder, user = NameHeld(), None
    sent: list[tuple[NameHeld, str]] = []
    left: set[str] = set()
    for event in (event for commit in session.commits for event in commit.events):
        if isinstance(event, SessionOpened | Claimed):
            user = event.user
        elif isinstance(event, MessageAdded):
            sent.append((holder, refs.original(event.page)))
        elif isinstance(event, SlotSet):
            sent.append((holder, refs.slot(event.slot, event.version)))
        elif isinstance(event, NameHeld):
            if event.caller and not holder.caller:
                left |= {ref for who, ref in sent if who.caller and not _same(who, event, user)}
            holder = event
    # The next caller has made their own whatever they sent too.
    transcript = session.table.transcript
    slots = filter(None, (transcript.system, transcript.trailer))
    current = {refs.slot(slot.slot, slot.version) for slot in slots}
    return left - current - set(map(refs.original, transcript.branch))


def _same(earlier: NameHeld, later: NameHeld, user: str | None) -> bool:
    """Tell whether two holders are one person. With no user, only their keys can show that."""
    return earlier.caller == later.caller if user is None else earlier.person == later.person
