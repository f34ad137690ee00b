"""The pages that a coming repack may shrink, which are those worth working on ahead of it."""

from __future__ import annotations

from clawvm.core.events import MessageAdded
from clawvm.core.transcript import Transcript


def pending_pages(transcript: Transcript, after: int) -> list[MessageAdded]:
    """List them in order. There are none while a session is far from its first repack."""
    turn = transcript.turn
    if not turn or transcript.closed:
        return []
    if turn.tokens * 2 < turn.budget and not any(b.kind == "digest" for b in transcript.blocks):
        return []
    after = max(after, transcript.hidden_through)
    wanted = sorted(page for page in transcript.working_set() - transcript.erased if page > after)
    return [row for row in map(transcript.row, wanted) if not row.quotes]
