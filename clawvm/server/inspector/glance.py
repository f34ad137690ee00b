"""A long session's latest turn, from its snapshot and the end of its log, before it is indexed."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from clawvm.core.events import Commit, TurnTaken
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Memories, Placements, Report
from clawvm.engine.session import SessionOps
from clawvm.server.access import Caller
from clawvm.server.inspector import turns
from clawvm.server.inspector.chart import MOST_COLUMNS, chart
from clawvm.server.inspector.points import Tally
from clawvm.server.inspector.sessions import memories_of, reach_session
from clawvm.server.inspector.timeline import COMMITS_PER_READ, Timelines
from clawvm.store.effects import Op
from clawvm.store.replica import Cursor
from clawvm.turn.pages import Pages

# Fewer commits than this are indexed before anyone would notice.
_FAR_BEHIND = 1_000


class _Now(NamedTuple):
    cursor: Cursor
    transcript: Transcript
    memories: Memories
    sent: Report


def glance(
    caller: Caller, timelines: Timelines, id: str, span: int, trace_url: str | None
) -> Op[Report | None]:
    """An overview that lacks the totals and has the pages `sent`. None if a whole one is quick."""
    ops = yield from reach_session(caller, id)

    def read(pages: Pages) -> _Now | None:
        table, memories = pages.draft.table, memories_of(pages)
        if not pages.transcript.turn or table.seq - timelines.indexed(ops.scope) < _FAR_BEHIND:
            return None
        sent = turns.sent_pages(Placements(pages.transcript), memories, 0)
        return _Now((table.seq, table.commit_id), pages.transcript, memories, sent)

    if not (now := (yield from ops.decide(read))) or not (taken := now.transcript.turn):
        return None
    span, tally = min(span, MOST_COLUMNS), Tally()
    tally.learn([now.transcript.system, now.transcript.tools])
    tally.learn(ops.log.replica(ops.scope).table.transcript.rows.values())
    if not (commit := (yield from _tally_from(ops, now, taken.turn - span + 1, tally))):
        return None
    points = tally.points
    return turns.about(ops, now.transcript) | {
        "chart": chart(points, len(points), span),
        "turn": turns.figures(taken, commit, points, trace_url),
        "sent": now.sent,
    }


def _tally_from(ops: SessionOps, now: _Now, turn: int, tally: Tally) -> Op[Commit | None]:
    """Returns the latest turn's commit, or None if the log has been replaced meanwhile."""
    checkpoints, last = now.transcript.checkpoints, now.cursor[0]
    # From the turn before, to tell the growth of a chart's only turn.
    _, start = checkpoints[max(0, bisect_right(checkpoints, turn - 1, key=lambda c: c[0]) - 1)]
    keys, latest, reached = (yield from ops.log.keys(ops.scope)), None, None
    for first in range(start, last + 1, COMMITS_PER_READ):
        until = min(last, first + COMMITS_PER_READ - 1)
        for commit in (yield from ops.log.between(keys, first, until)):
            tally.learn(commit.events)
            reached = commit.seq, commit.id
            for event in commit.events:
                if isinstance(event, TurnTaken):
                    tally.add(event, commit.seq, now.memories)
                    latest = commit
    return latest if reached == now.cursor else None
