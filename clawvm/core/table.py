"""The page table of one scope: a pure fold over its log."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from clawvm.core.events import Commit
from clawvm.core.transcript import Transcript


@dataclass(slots=True)
class PageTable:
    seq: int = 0
    commit_id: str = ""
    """With `seq`, the cursor: it shows whether the log is still the one that was read."""
    transcript: Transcript = field(default_factory=Transcript)

    def apply(self, commit: Commit) -> None:
        for event in commit.events:
            self.transcript.apply(event, commit.seq)
        self.seq, self.commit_id = commit.seq, commit.id

    def for_snapshot(self) -> PageTable:
        return replace(self, transcript=self.transcript.for_snapshot())
