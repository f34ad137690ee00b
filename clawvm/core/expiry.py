"""Says which messages and versions of pages can expire, and from when their age counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from clawvm.core.events import Branched, Commit, MessageAdded
from clawvm.core.memory import MemoryRow, MemoryTable
from clawvm.core.transcript import Transcript

# One equal message may have been said again. Two in a row were sent again.
_SHORTEST_RESENT_RUN = 2


class Edit(NamedTuple):
    """A commit that cut pages off the history, and the pages that it put in their place."""

    cut: list[int]
    added: list[int]


class Timeline:
    """When each of a session's messages was stored. The page table knows only the hour."""

    def __init__(self, commits: Iterable[Commit]) -> None:
        self.stored_at: dict[int, float] = {}
        self.edits: list[Edit] = []
        branch: list[int] = []
        for commit in commits:
            edit = Edit([], [])
            for event in commit.events:
                if isinstance(event, MessageAdded):
                    self.stored_at[event.page] = commit.at
                    branch.append(event.page)
                    edit.added.append(event.page)
                elif isinstance(event, Branched):
                    while branch and branch[-1] > event.after:
                        edit.cut.append(branch.pop())
            if min(map(len, edit)) >= _SHORTEST_RESENT_RUN:
                self.edits.append(Edit(sorted(edit.cut), edit.added))

    def first_stored(self, fingerprint: Callable[[int], object]) -> dict[int, float]:
        """Map each page to when its message was first stored.

        An edit stores the messages after it again, which must not make them young.
        """
        first = dict(self.stored_at)
        for cut, added in self.edits:
            before, after = ([fingerprint(page) for page in each] for each in (cut, added))
            matcher = SequenceMatcher(None, before, after, autojunk=False)
            for old, new, size in matcher.get_matching_blocks():
                if size >= _SHORTEST_RESENT_RUN:
                    first |= {added[new + n]: first[cut[old + n]] for n in range(size)}
        return first


def instructions(transcript: Transcript) -> dict[int, MessageAdded]:
    """Return the standing instructions in force. A provider's summary is history, and expires."""
    return {row.page: row for row in transcript.floors() if not row.summary}


def expiring_messages(transcript: Transcript) -> Iterator[int]:
    """Yield the pages with text that can expire, oldest first.

    Of standing instructions, that is only what the user said in the same message.
    """
    standing = instructions(transcript)
    for page in range(1, transcript.next_page):
        row = standing.get(page)
        has_users_words = row and row.is_ask and page not in transcript.erased_in_part
        if page not in transcript.erased and (not row or has_users_words):
            yield page


def oldest_message(transcript: Transcript) -> float | None:
    """Return a time before which no message that can expire was stored, or None if none can."""
    return next(map(transcript.time_of, expiring_messages(transcript)), None)


def expiring_versions(memory: MemoryTable, page: str) -> Iterator[tuple[int, float]]:
    """Yield each version through which a page can be erased, and when its text was written.

    Appends and merges build on the versions before them, so those go together.
    """
    row, written = memory.rows[page], 0.0
    for version in range(row.erased_through + 1, row.version + 1):
        revision = row.revisions[version - 1]
        written = max(written, revision.at) if revision.ref else written
        if page not in memory.pinned if version == row.version else _is_replaced(row, version):
            yield version, written


def oldest_page(memory: MemoryTable) -> float | None:
    """Return when the first version that can expire was written, or None if none can."""
    times = (at for page in memory.rows for _, at in expiring_versions(memory, page))
    return min(times, default=None)


def _is_replaced(row: MemoryRow, version: int) -> bool:
    # The first version that stays says which sessions see the page, and that must not change.
    first, following = row.revisions[row.erased_through], row.revisions[version]
    return following.base and (not first.drawn or following.drawn is not None)
