"""Finds what other people said under a user's id or in a user's session."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from clawvm.core.events import Claimed, MessageAdded, NameHeld, SessionOpened, SlotSet
from clawvm.core.texts import fingerprint
from clawvm.engine.personal.stored import Stored
from clawvm.formats.messages import Message
from clawvm.tools.recall import speaker_of
from clawvm.turn import refs

# The proxy gives such a group to each end user behind a token that is bound to one user.
_PERSON_GROUP = "person-"
_PERSON_GROUP_CHARS = len(_PERSON_GROUP) + len(fingerprint([]))


def groups_of_strangers(sessions: Iterable[Stored]) -> set[str]:
    """Return the proxy's groups for end users, if there are several: none is known as theirs."""
    named = (session.table.transcript.remember or "" for session in sessions)
    groups = {g for g in named if g.startswith(_PERSON_GROUP) and len(g) == _PERSON_GROUP_CHARS}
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


def said_by_others(messages: Mapping[int, Message], user: str) -> set[int]:
    """Return the messages of a group chat's other speakers, with the replies to them."""
    asks = {page: m for page, m in messages.items() if m.view.role == "user" and not m.view.aside}
    speakers = {page: speaker_of(m.view, m.original).casefold() for page, m in asks.items()}
    if len(set(speakers.values()) - {"user"}) < 2:
        return set()
    others, speaker = set(), "user"
    for page in messages:
        if (speaker := speakers.get(page, speaker)) not in ("user", user.casefold()):
            others.add(page)
    return others
