"""One turn: its figures, its pages, what changed, and its request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, get_args

from clawvm.core.events import Commit, TurnTaken
from clawvm.core.pages import Resolution, message_number
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Memories, Placements, Report
from clawvm.engine.session import SessionOps
from clawvm.formats.base import Json
from clawvm.server.inspector.chart import chart
from clawvm.server.inspector.points import SERIES, Point
from clawvm.server.inspector.sessions import Opened
from clawvm.server.inspector.windows import window
from clawvm.store.effects import Op
from clawvm.turn.render import past

Selection = Literal["sent", "changed", "out"]

_ROWS_SHOWN = 100
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")
_LEVELS = (None, *get_args(Resolution))


def overview(session: Opened, turn: int | None, span: int, trace_url: str | None) -> Op[Report]:
    """Describe a session and one of its turns, by default the latest."""
    points = session.timeline.points
    report = about(session.ops, session.timeline.transcript) | {
        "repacks": sum(bool(point.repack) for point in points),
        "faults": sum(point.faults for point in points),
    }
    if not points:
        return report | {"turn": None}
    taken, _, commit = yield from session.timeline.at(turn or len(points))
    return report | {
        "chart": chart(points, taken.turn, span),
        "turn": figures(taken, commit, points, trace_url),
    }


def about(ops: SessionOps, transcript: Transcript) -> Report:
    return {
        "user": ops.settings.user,
        "format": transcript.opened.format if transcript.opened else None,
        "closed": transcript.closed,
        "pages": len(transcript.branch),
        "turns": transcript.turn.turn if transcript.turn else 0,
    }


def figures(
    taken: TurnTaken, commit: Commit, points: Sequence[Point], trace_url: str | None
) -> Report:
    at = taken.turn - points[0].turn
    earlier, later = points[:at][::-1], points[at + 1 :]
    return {
        "number": taken.turn,
        "at": commit.at,
        "budget": taken.budget,
        "tokens": taken.tokens,
        "growth": taken.tokens - (earlier[0].tokens if earlier else 0),
        "by_type": dict(zip(SERIES, points[at].by_type, strict=True)),
        "cached_tokens": taken.cached,
        "counter": taken.counter,
        "repack": taken.repack,
        "cache_break": taken.cache_break,
        "faults": taken.faults,
        "rejected": taken.rejected,
        "trace": _trace(commit.traceparent, trace_url),
        "previous": _nearest(earlier),
        "next": _nearest(later),
    }


def pages(session: Opened, turn: int, selection: Selection, offset: int) -> Op[Report]:
    now = Placements((yield from session.timeline.at(turn)).transcript)
    if selection == "out":
        sent = set(map(message_number, now.shown))
        absent = [page for page in range(1, now.transcript.next_page) if page not in sent]
        numbers, place = window(absent, offset, _ROWS_SHOWN)
        return place | {"items": list(map(now.message, numbers))}
    if selection == "sent":
        return sent_pages(now, session.memories, offset)
    before = (yield from session.timeline.at(turn - 1)).transcript if turn > 1 else Transcript()
    return _some_of(_changes(Placements(before), now, session.memories), offset)


def sent_pages(placed: Placements, memories: Memories, offset: int) -> Report:
    return _some_of(_rows(placed, _sent(placed), memories), offset)


def request(session: Opened, turn: int) -> Op[Json]:
    taken, transcript, _ = yield from session.timeline.at(turn)
    prompt = yield from session.read(lambda pages: past.prompt_of(pages, taken, transcript.blocks))
    return prompt.request


def _some_of(rows: Sequence[Report], offset: int) -> Report:
    shown, place = window(rows, offset, _ROWS_SHOWN)
    return place | {"items": shown}


def _sent(placed: Placements) -> set[int]:
    return {number for page in placed.shown if (number := message_number(page))}


def _rows(placed: Placements, numbers: set[int], memories: Memories) -> list[Report]:
    stored = sorted(number for number in numbers if number < placed.transcript.next_page)
    return [*placed.slots(), *placed.memory(memories), *map(placed.message, stored)]


def _changes(before: Placements, now: Placements, memories: Memories) -> list[Report]:
    numbers = _sent(before) | _sent(now)
    numbers.update(range(before.transcript.next_page, now.transcript.next_page))
    # Of a memory page that is sent in several versions, the newest stands for all.
    old = {row["page"]: row for row in _rows(before, numbers, memories)}
    new = {row["page"]: row for row in _rows(now, numbers, memories)}
    gone = {"resolution": None, "sent_tokens": 0, "reason": None, "why": "no longer sent"}
    changes = []
    for page in new | old:
        row, was = new.get(page) or old[page] | gone, old.get(page)
        if change := _change(was, row):
            changes.append(row | {"change": change, "before": was})
    return sorted(changes, key=_tokens_moved, reverse=True)


def _tokens_moved(change: Report) -> int:
    before = change["before"]["sent_tokens"] if change["before"] else 0
    return int(abs(change["sent_tokens"] - before))


def _change(was: Report | None, row: Report) -> str | None:
    if was is None:
        return "added"
    if was["sent_tokens"] and not row["sent_tokens"]:
        return "paged out" if row["resolution"] else "removed"
    if was["version"] != row["version"]:
        return "new version"
    old, new = ((_LEVELS.index(each["resolution"]), each["sent_tokens"]) for each in (was, row))
    return None if new == old else "shrunk" if new < old else "grown"


def _nearest(points: Sequence[Point]) -> Report:
    return {
        "repack": next((point.turn for point in points if point.repack), None),
        "fault": next((point.turn for point in points if point.faults), None),
    }


def _trace(traceparent: str | None, template: str | None) -> Report | None:
    if not (match := _TRACEPARENT.fullmatch(traceparent or "")):
        return None
    url = template and template.replace("{trace_id}", match[1]).replace("{span_id}", match[2])
    return {"id": match[1], "url": url}
