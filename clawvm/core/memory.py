"""Folds a scope's events into its memory pages and staged writes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from clawvm.core import events
from clawvm.core.events import Commit, Drawn, PageWritten, Rejection, WriteStaged
from clawvm.core.pages import Author, Operation, PageType, Pin

RECENT_PAGES = 256
_MOST_UNREPORTED = 999
_SEQ = attrgetter("seq")


class Revision(NamedTuple):
    """The record of one version of a memory page, without its text."""

    seq: int
    at: float
    op: Operation
    ref: str
    """Its text: the whole content if `base`, else what was appended or merged."""
    base: bool
    type: PageType
    pin: Pin
    by: Author
    session: str | None
    sources: tuple[str, ...]
    structured: str
    """The reference of the short form that its author gave, if any."""
    drawn: Drawn | None = None


@dataclass(slots=True)
class MemoryRow:
    """The page table's entry for one memory page."""

    revisions: list[Revision] = field(default_factory=list)
    """Version N is at index N - 1. Versions go on counting through an archive or an erasure."""
    is_object: bool = False
    size: int = 0
    erased_through: int = 0
    erased_at: int = 0

    @property
    def version(self) -> int:
        return len(self.revisions)

    @property
    def head(self) -> Revision:
        return self.revisions[-1]

    @property
    def live(self) -> bool:
        return len(self.revisions) > self.erased_through and self.revisions[-1].op != "archive"

    def is_seen_by(self, group: str | None) -> bool:
        """Tell whether a session sees the page. `group` is None if it does not remember."""
        drawn = self.revisions[self.erased_through].drawn if self.live else None
        return drawn is None or drawn.group == group

    def version_of(self, ref: str) -> int:
        """Return the version that has this text; 0 if none has, or if it was erased."""
        newest_first = range(self.version, self.erased_through, -1)
        return next((n for n in newest_first if self.revisions[n - 1].ref == ref), 0)


@dataclass(slots=True)
class MemoryTable:
    """The part of a page table that holds memory pages and staged writes."""

    rows: dict[str, MemoryRow] = field(default_factory=dict)
    """In the order of their latest change."""
    pinned: dict[str, int] = field(default_factory=dict)
    """Hard-pinned pages, oldest first, with the tokens that they count against the quota."""
    revisions: int = 0
    changed_at: int = 0
    erased_at: int = 0
    stages: dict[str, WriteStaged] = field(default_factory=dict)
    unreported: tuple[Rejection, ...] = ()
    """Rejections since the session's last turn."""
    unflushed: tuple[tuple[str, str], ...] = ()
    """Each boundary since then that came while a stage was still pending, with that stage."""
    facts_claim: str = ""
    """In a user's scope, the claim of the one worker that may commit facts now."""
    facts_drawn: events.FactsDrawn | None = None
    """In a session, how far it has been read for facts."""

    def live(self, page: str) -> MemoryRow | None:
        """Return a page's row, or None if the page is absent, archived or erased."""
        row = self.rows.get(page)
        return row if row and row.live else None

    def versions_at(self, seq: int, pages: Iterable[str]) -> dict[str, int]:
        """Return the version that a commit gave each of these pages, if it wrote them."""
        versions = {}
        for page in pages:
            revisions = self.rows[page].revisions if page in self.rows else []
            version = bisect_right(revisions, seq, key=_SEQ)
            if version and revisions[version - 1].seq == seq:
                versions[page] = version
        return versions

    def recent(self) -> Iterator[tuple[str, MemoryRow]]:
        """Return the unpinned pages that a turn chooses among: a bounded set, newest first."""
        newest = islice(reversed(self.rows.items()), 4 * RECENT_PAGES)
        unpinned = ((page, row) for page, row in newest if row.live and page not in self.pinned)
        return islice(unpinned, RECENT_PAGES)

    def apply(self, event: events.Event, commit: Commit) -> None:
        match event:
            case PageWritten():
                self._write(event, commit)
            case events.PageErased():
                self._erase(event, commit.seq)
            case WriteStaged():
                self.stages[event.stage] = event
            case events.StageRedacted() | events.CopiesErased():
                self.changed_at = self.erased_at = commit.seq
            case events.FactsClaimed():
                self.facts_claim = event.claim
            case events.FactsDrawn():
                self.facts_drawn = event
            case events.StageSettled():
                self.stages.pop(event.stage, None)
            case events.WriteRejected(report=True):
                self.unreported = (*self.unreported[-_MOST_UNREPORTED:], event.rejection)
            case events.TurnTaken():
                self.unreported = self.unflushed = ()
            case events.Compacted() | events.Reset() | events.Closed():
                kind = {"compacted": "compact", "closed": "close"}.get(event.name, event.name)
                self.unflushed += tuple((kind, stage) for stage in self.stages)

    def _write(self, event: PageWritten, commit: Commit) -> None:
        row = self.rows.pop(event.page) if event.page in self.rows else MemoryRow()
        self.rows[event.page] = row
        row.revisions.append(
            Revision(
                commit.seq,
                commit.at,
                event.op,
                event.ref,
                event.base,
                event.type,
                event.pin,
                event.by,
                event.session,
                event.sources,
                event.structured,
                event.drawn,
            )
        )
        row.is_object = event.is_object
        row.size = event.size + (0 if event.base else row.size)
        if event.pin == "hard" and event.op != "archive":
            self.pinned[event.page] = event.pinned_tokens
        else:
            self.pinned.pop(event.page, None)
        self.revisions += 1
        self.changed_at = commit.seq

    def _erase(self, event: events.PageErased, seq: int) -> None:
        self.changed_at = self.erased_at = seq
        if not event.message:
            row = self.rows.setdefault(event.page, MemoryRow())
            row.erased_through = event.through or row.version
            if not event.expired:
                row.erased_at = seq
            if not row.live:
                self.pinned.pop(event.page, None)
