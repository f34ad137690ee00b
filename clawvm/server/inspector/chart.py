"""The columns of the chart of tokens per turn."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.engine.placements import Report
from clawvm.server.inspector.points import SERIES, Point

MOST_COLUMNS = 250


def chart(points: Sequence[Point], turn: int, span: int) -> Report:
    """Chart `span` turns that include `turn`. They stay the same while it moves among them."""
    last = len(points) - (len(points) - turn) // span * span
    shown = points[max(0, last - span) : max(last, span)]
    step = -(-len(shown) // MOST_COLUMNS)
    columns = [_column(shown[at : at + step]) for at in range(0, len(shown), step)]
    return {"series": SERIES, "columns": columns}


def _column(points: Sequence[Point]) -> Report:
    """Draw several turns as the largest, so that nothing near the budget is averaged away."""
    peak = max(points, key=lambda point: point.tokens)
    return {
        "first": points[0].turn,
        "last": points[-1].turn,
        "turn": peak.turn,
        "budget": peak.budget,
        "tokens": peak.tokens,
        "by_type": peak.by_type,
        "repacks": sum(bool(point.repack) for point in points),
        "faults": sum(point.faults for point in points),
        "refusals": sum(point.refusals.times for point in points if point.refusals),
    }
