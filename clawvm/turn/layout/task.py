"""Finds the task that the user's latest message carries on, as "Yes, go on" does."""

from __future__ import annotations

from clawvm.core.events import MessageAdded
from clawvm.core.transcript import RECENT_PAGES, Transcript

# Going by length and not by words holds for every language. Keeping a task in vain costs little.
_LONGEST_REMARK_TOKENS = 36


def task_carried_on(transcript: Transcript) -> MessageAdded | None:
    """Return the last of the user's messages that stands on its own, unless that is the latest."""
    for page in reversed(transcript.asks):
        if page <= transcript.hidden_through:
            break
        if not _refers_back(transcript, row := transcript.row(page)):
            return None if page == transcript.ask else row
    return None


def _refers_back(transcript: Transcript, row: MessageAdded) -> bool:
    """Tell whether a message is too short to be a task, or came in the middle of the work."""
    if row.load.tokens - (row.least.tokens if row.least else 0) <= _LONGEST_REMARK_TOKENS:
        return not row.rules
    recent = transcript.branch.between(transcript.branch.last - RECENT_PAGES + 1, row.page - 1)
    earlier = map(transcript.row, reversed(recent))
    spoken = (each.role for each in earlier if each.role != "system" and not each.aside)
    return next(spoken, None) == "tool"
