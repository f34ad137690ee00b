"""A long session's latest turn, from its snapshot and the end of its log, before it is indexed."""

from __future__ import annotations

from typing import NamedTuple

from clawvm.core.events import Commit, TurnTaken
from clawvm.core.transcript import Transcript
from clawvm.engine.past_turns import Checkpoint, commits_after, layout_checkpoint
from clawvm.engine.placements import Memories, Report
from clawvm.engine.session import SessionOps
from clawvm.server.access import Caller
from clawvm.server.inspector import page_lists, turns
from clawvm.server.inspector.chart import MOST_COLUMNS, chart
from clawvm.server.inspector.ownership import reach_session
from clawvm.server.inspector.points import Tally
from clawvm.server.inspector.sessions import memories_of
from clawvm.server.inspector.timeline import Timelines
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


def first_view(
    caller: Caller, timelines: Timelines, id: str, span: int, trace_url: str | None
) -> Op[Report | None]:
    """Make an overview with the pages `sent` and no totals, or None if a whole one is quick."""
    ops = yield from reach_session(caller, id)

    def read(pages: Pages) -> _Now | None:
        table, memories = pages.draft.table, memories_of(pages)
        if not pages.transcript.turn or table.seq - timelines.indexed(ops.scope) < _FAR_BEHIND:
            return None
        sent = page_lists.first_sent(pages, memories)
        return _Now((table.seq, table.commit_id), pages.transcript, memories, sent)

    if not (now := (yield from ops.decide(read))) or not (taken := now.transcript.turn):
        return None
    span, tally = min(span, MOST_COLUMNS), Tally()
    tally.learn([now.transcript.system, now.transcript.tools])
    tally.learn(ops.log.replica(ops.scope).table.transcript.rows.values())
    if not (commit := (yield from _tally_from(ops, now, taken.turn - span + 1, tally))):
        return None
    points = tally.points
    return turns.about(ops, now.transcript, tally.refusals) | {
        "chart": chart(points, len(points), span),
        "turn": turns.figures(taken, commit, points, trace_url),
        "sent": now.sent,
    }


def _tally_from(ops: SessionOps, now: _Now, turn: int, tally: Tally) -> Op[Commit | None]:
    """Tally the turns from one on. Return the latest's commit, or None if the log was replaced."""
    # From the turn before, to tell the growth of a chart's only turn.
    start, last, latest = layout_checkpoint(now.transcript, turn - 1), now.cursor[0], None
    while start.seq < last:
        if not (commits := (yield from commits_after(ops.log, ops.scope, start, last))):
            return None
        for commit in commits:
            tally.learn(commit.events)
            for event in commit.events:
                if isinstance(event, TurnTaken):
                    tally.add(event, commit.seq, now.memories)
                    latest = commit
        start = Checkpoint(commits[-1].seq, commits[-1].id)
    return latest if (start.seq, start.commit_id) == now.cursor else None
