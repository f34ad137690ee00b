"""Finds the earlier read of a file, when a harness answers a second one with "unchanged"."""

from __future__ import annotations

from itertools import takewhile

from clawvm.core.events import MessageAdded
from clawvm.core.transcript import RECENT_PAGES
from clawvm.turn.extracts import answered_call
from clawvm.turn.pages import Pages


def earlier_reads(pages: Pages) -> list[int]:
    """List the pages that the results since the model's last reply refer it to."""
    transcript = pages.transcript
    newest_first = map(transcript.row, reversed(transcript.visible))
    unseen = takewhile(lambda row: row.role != "assistant", newest_first)
    return [page for row in unseen if row.withheld and (page := _earlier_read(pages, row))]


def _earlier_read(pages: Pages, refusal: MessageAdded) -> int:
    transcript, asked = pages.transcript, answered_call(pages, refusal)
    assert asked
    for end in range(refusal.page - 1, transcript.hidden_through, -RECENT_PAGES):
        some = reversed(transcript.visible.between(end - RECENT_PAGES + 1, end))
        rows = [r for r in map(transcript.row, some) if r.tool == refusal.tool and not r.withheld]
        pages.prefetch(row.unit for row in rows)
        for row in rows:
            call = answered_call(pages, row)
            if (
                call
                and call.reads == asked.reads
                and (call.reads_whole or call.title == asked.title)
            ):
                return row.page
    return 0
