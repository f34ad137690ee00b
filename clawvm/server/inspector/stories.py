"""A page's story: each move and each page-in, with its turn and its reason."""

from __future__ import annotations

from bisect import bisect_left
from typing import get_args

from clawvm.core.layout import Part
from clawvm.core.pages import Resolution, message_number
from clawvm.core.spans import split_name
from clawvm.engine.placements import Report, version_shown
from clawvm.server.inspector import memory_events, reasons
from clawvm.server.inspector.moves import Incident, Place, TurnFacts, is_page_in
from clawvm.server.inspector.sessions import Opened
from clawvm.server.inspector.windows import window

_ENTRIES_SHOWN = 100
_LEVELS = (None, *get_args(Resolution))
_GONE = {"reset": "hidden", "abandoned": "removed"}


def story(session: Opened, page: str, offset: int) -> Report:
    """Tell what happened to a page, the oldest first."""
    index = session.timeline.moves
    moves = index.of_page.get(page, ())
    entries: list[Report] = [
        {"turn": turn, "resolution": place.resolution, "sent_tokens": place.tokens}
        | _told(session, page, at)
        | {"cause": reasons.of_repack(index.turns[turn - 1]) if at or not place.tokens else None}
        for at, (turn, place) in enumerate(moves)
    ]
    for incident in [*index.incidents.get(page, ()), *_in_its_scope(session, page)]:
        change, why = reasons.of_incident(incident)
        entries.append({"turn": incident.turn, "change": change, "why": why})
    shown, place = window(sorted(entries, key=lambda each: each["turn"]), offset, _ENTRIES_SHOWN)
    return place | {"items": shown}


def change_at(session: Opened, page: str, turn: int) -> Report | None:
    """Say how a turn moved a page and why, if it did."""
    moves = session.timeline.moves.of_page.get(page, [])
    at = bisect_left(moves, turn, key=lambda move: move.turn)
    return _told(session, page, at) if at < len(moves) and moves[at].turn == turn else None


def _told(session: Opened, page: str, at: int) -> Report:
    timeline = session.timeline
    moves = timeline.moves.of_page[page]
    (turn, place), was = moves[at], moves[at - 1].place if at else None
    facts = timeline.moves.turns[turn - 1]
    if number := message_number(page):
        row = timeline.transcript.row(number)
        why = reasons.of_message(row, turn - moves[0].turn, was, place, facts)
    elif page in ("system", "tools"):
        why = reasons.of_slot(page, place, facts)
    else:
        return _told_of_memory(session, page, was, place, facts)
    return {"change": _change(was, place, facts), "why": why}


def _told_of_memory(
    session: Opened, page: str, was: Place | None, now: Place, turn: TurnFacts
) -> Report:
    part = Part(page, "full", "utility", 0, revision=now.version)
    row, version = version_shown(part, session.memories)
    standing = memory_events.standing_at(row, split_name(page)[0], turn)
    is_removed = standing != "live" and not (now.tokens or now.withdrawn)
    return {
        "change": "removed" if is_removed else _change(was, now, turn),
        "why": reasons.of_memory(version, standing, was, now, turn),
    }


def _in_its_scope(session: Opened, page: str) -> list[Incident]:
    """List what was done to a memory page, of which the session's own log may have no record."""
    scope, name = split_name(page)
    table = session.memories.get(scope) if ":" in page else None
    row = table.rows.get(name) if table else None
    return list(memory_events.incidents(row, scope, session.timeline.moves.turns)) if row else []


def _change(was: Place | None, now: Place, turn: TurnFacts) -> str:
    if now.withdrawn:
        return "withdrawn"
    if was is None:
        return "added"
    if not now.tokens:
        return _GONE.get(now.reason, "paged out")
    if is_page_in(was, now, turn) or (now.version and not was.tokens):
        return "paged in"
    if now.version != was.version:
        return "new version"
    if now.in_note and not was.in_note and now.resolution == was.resolution:
        return "moved to the note"
    old, new = ((each.tokens, _LEVELS.index(each.resolution)) for each in (was, now))
    return "shrunk" if new < old else "grown"
