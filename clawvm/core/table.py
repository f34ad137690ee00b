"""Folds one scope's log into its page table."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace

from clawvm.core.events import (
    Archived,
    Claimed,
    Commit,
    Embedded,
    MessageAdded,
    PageErased,
    PageWritten,
    SnapshotTaken,
    StageSettled,
    WriteStaged,
)
from clawvm.core.events.codec import is_use
from clawvm.core.memory import MemoryTable
from clawvm.core.pages import message_number
from clawvm.core.transcript import Transcript


@dataclass(slots=True)
class PageTable:
    """The state of one scope as of a commit: its transcript and its memory, without their text."""

    seq: int = 0
    commit_id: str = ""
    """With `seq`, the cursor: it shows whether the log is still the one that was read."""
    used_at: float = 0.0
    """When an application last wrote to it."""
    snapshot_at: int = 0
    """The latest commit with which a worker wrote a snapshot."""
    archived: Archived | None = None
    """Set if this is only a stub."""
    lossy: bool = False
    """It lacks something that a newer ClawVM wrote, so it must not become a snapshot."""
    embedded: Embedded | None = None
    """How far its pages have vectors, and by which model."""
    stagers: dict[str, str] = field(default_factory=dict)
    """The actor of each pending stage."""
    transcript: Transcript = field(default_factory=Transcript)
    memory: MemoryTable = field(default_factory=MemoryTable)

    def apply(self, commit: Commit) -> None:
        first_page = self.transcript.next_page
        for event in commit.events:
            kind = type(event)
            if kind is not PageWritten:
                self.transcript.apply(event, commit.seq)
            if kind is not MessageAdded:
                self.memory.apply(event, commit)
            if type(event) is PageErased and self.embedded:
                self.embedded = self._set_back(self.embedded, event)
            if is_use(event):
                self.used_at = commit.at
                if (withdrawn := self.transcript.withdrawn) and withdrawn.until_used:
                    self.transcript.withdrawn = None
                if type(event) is WriteStaged and commit.actor:
                    self.stagers[event.stage] = commit.actor
                elif kind is Claimed:
                    # As after an erasure, what processes have cached of the session is void.
                    self.memory.changed_at = self.memory.erased_at = commit.seq
                    self.memory.facts_drawn = None
            elif type(event) is StageSettled:
                self.stagers.pop(event.stage, None)
            elif type(event) is Embedded:
                self.embedded = event
            elif kind is SnapshotTaken:
                self.snapshot_at = commit.seq
            elif type(event) is Archived:
                self.archived = event
        if self.transcript.next_page > first_page:
            self.transcript.stamp(first_page, commit.at)
        if commit.lossy:
            self.lossy = True
        self.seq, self.commit_id = commit.seq, commit.id

    def _set_back(self, done: Embedded, erasure: PageErased) -> Embedded:
        """Go back to an erased page, since a call's results or a fact's later versions remain."""
        if erasure.message:
            return replace(done, through=min(done.through, (message_number(erasure.page) or 1) - 1))
        row = self.memory.live(erasure.page)
        return replace(done, written=min(done.written, (row.head.seq, ""))) if row else done

    def copy_for(self, commits: Sequence[Commit]) -> PageTable:
        """Copy a user's or the shared table, as deeply as these commits would change it."""
        memory, rows = self.memory, dict(self.memory.rows)
        pages = {getattr(event, "page", None) for commit in commits for event in commit.events}
        for page in rows.keys() & pages:
            rows[page] = replace(rows[page], revisions=list(rows[page].revisions))
        memory = replace(memory, rows=rows, pinned=dict(memory.pinned), stages=dict(memory.stages))
        return replace(self, transcript=copy(self.transcript), memory=memory)

    def for_snapshot(self) -> PageTable:
        """Return a copy without the old transcript rows that a snapshot leaves out."""
        return replace(self, transcript=self.transcript.for_snapshot())
