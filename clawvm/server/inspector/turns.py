"""One turn: its figures and its request, and what is said of the whole session beside them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from clawvm.core.events import Commit, TurnTaken
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Report
from clawvm.engine.session import SessionOps
from clawvm.formats.base import Json
from clawvm.server.inspector.chart import chart
from clawvm.server.inspector.points import SERIES, Point, Refusals
from clawvm.server.inspector.sessions import Opened
from clawvm.store.effects import Op
from clawvm.turn.render import past

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")


def overview(session: Opened, turn: int | None, span: int, trace_url: str | None) -> Op[Report]:
    """Describe a session and one of its turns, by default the latest."""
    timeline = session.timeline
    points, rows, taken_turns = (
        timeline.points,
        timeline.transcript.rows.values(),
        timeline.moves.turns,
    )
    early = takewhile(lambda row: not taken_turns or row.page <= taken_turns[0].last_page, rows)
    report = about(session.ops, timeline.transcript, timeline.tally.refusals) | {
        "commit": timeline.cursor[1],
        "early_replies": sum(row.role == "assistant" for row in early),
        "repacks": sum(bool(point.repack) for point in points),
        "faults": sum(point.faults for point in points),
    }
    if not points:
        return report | {"turn": None}
    taken, _, commit = yield from timeline.at(turn or len(points))
    return report | {
        "chart": chart(points, taken.turn, span),
        "turn": figures(taken, commit, points, trace_url),
    }


def about(ops: SessionOps, transcript: Transcript, refusals: Refusals | None) -> Report:
    """Describe a session as it is now. `refusals` are those since its latest turn."""
    return {
        "user": ops.settings.user,
        "format": transcript.opened.format if transcript.opened else None,
        "closed": transcript.closed,
        "pages": len(transcript.branch),
        "turns": transcript.turn.turn if transcript.turn else 0,
        "pending": len(transcript.branch.after(transcript.laid_out_through)),
        "refused": _refused(refusals),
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
        "refused": _refused(points[at].refusals),
        "trace": _trace(commit.traceparent, trace_url),
        "previous": _nearest(earlier),
        "next": _nearest(later),
    }


def request(session: Opened, turn: int) -> Op[Json]:
    taken, transcript, _ = yield from session.timeline.at(turn)
    prompt = yield from session.read(lambda pages: past.prompt_of(pages, taken, transcript.blocks))
    return prompt.request


def _refused(refusals: Refusals | None) -> Report | None:
    return refusals._asdict() if refusals else None


def _nearest(points: Sequence[Point]) -> Report:
    return {
        "repack": next((point.turn for point in points if point.repack), None),
        "fault": next((point.turn for point in points if point.faults), None),
        "refusal": next((point.turn for point in points if point.refusals), None),
    }


def _trace(traceparent: str | None, template: str | None) -> Report | None:
    if not (match := _TRACEPARENT.fullmatch(traceparent or "")):
        return None
    url = template and template.replace("{trace_id}", match[1]).replace("{span_id}", match[2])
    return {"id": match[1], "url": url}
