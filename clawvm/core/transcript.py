"""Folds a session's events into its transcript pages and current layout."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, takewhile

from clawvm.core import events
from clawvm.core.events import MessageAdded, SlotSet, TurnTaken
from clawvm.core.layout import Block, Footprint, footprint_of
from clawvm.core.pages import PageRanges, message_number

RECENT_PAGES = 600
RECENT_ASKS = 200
RECENT_MODELS = 16
RECENT_OPENINGS = 64
_HOUR = 3_600


class PartialTableError(Exception):
    """The table came from a snapshot, which leaves old pages out, and one of them is needed."""


class _Overlay(dict[int, MessageAdded]):
    """Rows that are not yet committed, over those that are."""

    def __init__(self, committed: dict[int, MessageAdded]) -> None:
        self._committed = committed

    def __missing__(self, page: int) -> MessageAdded:
        return self._committed[page]


@dataclass
class Transcript:
    """The part of a page table that holds a session's messages and its last layout."""

    opened: events.SessionOpened | None = None
    """It names the present owner, who may have claimed the session."""
    claimed: bool = False
    remember: str | None = None
    """The group of its user's sessions that it is in: "" for the usual one, None for none."""
    borrows_from: frozenset[str] = frozenset()
    """The other sessions whose text it may hold copies of."""
    withdrawn: events.Withdrawn | None = None
    system: SlotSet | None = None
    tools: SlotSet | None = None
    trailer: SlotSet | None = None
    """The latest message that a harness ended one request with, and did not keep."""
    rows: dict[int, MessageAdded] = field(default_factory=dict)
    next_page: int = 1
    times: tuple[tuple[int, int], ...] = ()
    """The first page that was stored in each hour, and when."""
    branch: PageRanges = field(default_factory=PageRanges)
    hidden_through: int = 0
    hidden: PageRanges = field(default_factory=PageRanges)
    """Every page that a reset hid, on the branch or off it."""
    openings: tuple[int, ...] = ()
    """The first pages of the latest conversations that another one replaced."""
    pinned: tuple[int, ...] = ()
    unpinned: tuple[events.Unpinned, ...] = ()
    asks: tuple[int, ...] = ()
    erased: frozenset[int] = frozenset()
    erased_in_part: frozenset[int] = frozenset()
    noted_through: int = 0
    summarised_through: int = 0
    stories: tuple[events.StoryWritten, ...] = ()
    """Every story that is stored, oldest first. Past requests may show any of them."""
    story_refusals: int = 0
    """How many stories in a row failed the checks."""
    story_refused_at: int = 0
    """The latest page at the latest of those."""
    closed: bool = False
    calibrated: dict[str, events.Calibrated] = field(default_factory=dict)
    """By model. It is replaced and never changed, as drafts share it."""
    rounds: tuple[events.RoundsHidden, ...] = ()
    holder: events.NameHeld | None = None
    signed: int = 0
    """The latest page with signed thinking."""
    repacked_through: int = 0
    """The latest page at the latest repack, which ends the validity of all thinking so far."""

    turn: TurnTaken | None = None
    blocks: tuple[Block, ...] = ()
    load: Footprint = field(default_factory=Footprint)
    laid_out_through: int = 0
    branched: bool = False
    must_repack: str | None = None
    packed_for: int = 0
    """The most that the request could count at the latest repack."""
    checkpoints: tuple[tuple[int, int], ...] = ()
    """The turn and the log position of each layout that was written whole."""
    echo_after: int = -1
    """After this page, a harness's next message may be one of ours that it kept."""

    def row(self, page: int) -> MessageAdded:
        """Return a page's row, or raise `PartialTableError` if a snapshot left it out."""
        try:
            return self.rows[page]
        except KeyError:
            raise PartialTableError(page) from None

    @property
    def visible(self) -> PageRanges:
        """The pages of the branch that no reset has hidden."""
        return self.branch.after(self.hidden_through)

    @property
    def ask(self) -> int:
        """The page of the user's latest message, or 0."""
        return self.asks[-1] if self.asks and self.asks[-1] > self.hidden_through else 0

    def time_of(self, page: int) -> float:
        """Return when a page was stored, to the hour, in seconds since the epoch."""
        index = bisect_right(self.times, page, key=lambda each: each[0])
        return self.times[index - 1][1] if index else 0

    def stamp(self, page: int, at: float) -> None:
        """Record when the pages from this one on were stored."""
        if not self.times or at // _HOUR > self.times[-1][1] // _HOUR:
            self.times += ((page, int(at)),)

    def floors(self) -> list[MessageAdded]:
        """Return the hard-pinned pages. Of those before a reset, only the rules stay."""
        rows, hidden = map(self.row, self.pinned), self.hidden_through
        return [row for row in rows if row.role == "system" or row.rules or row.page > hidden]

    @property
    def summarised_at(self) -> int:
        """The page before which the provider would ignore everything, or 0."""
        return max((row.page for row in self.floors() if row.summary == "hides"), default=0)

    @property
    def story(self) -> events.StoryWritten | None:
        """The latest story that a request may show."""
        return next((s for s in reversed(self.stories) if self.shows(s.first, s.last)), None)

    def shows(self, first: int, last: int) -> bool:
        """Tell whether no reset, edit or provider's summary has taken any of these pages away."""
        return first > self.hidden_through and last in self.branch and first >= self.summarised_at

    def units_backward(self, pages: PageRanges) -> Iterator[list[MessageAdded]]:
        """Yield each unit of `pages` as its rows in order, the newest unit first."""
        unit: list[MessageAdded] = []
        for page in reversed(pages):
            row = self.row(page)
            unit.append(row)
            if row.unit == page:
                yield unit[::-1]
                unit = []

    def unit_of(self, page: int) -> list[MessageAdded]:
        """Return the rows of the unit that holds this page."""
        head = self.row(page).unit
        rows = map(self.row, self.branch.after(head - 1))
        return list(takewhile(lambda row: row.unit == head, rows))

    def footprint_of_first(self, blocks: int) -> Footprint:
        """Return the footprint of so many leading blocks of the last layout."""
        if blocks >= len(self.blocks):
            return self.load
        return self.load.minus(footprint_of(self.blocks[blocks:]))

    def working_set(self) -> set[int]:
        """Return the pages that a repack chooses among.

        It is bounded, however long the session is.
        """
        pages = set(islice(reversed(self.branch), RECENT_PAGES))
        pages.update(self.branch.after(self.laid_out_through), self.asks, self.pinned)
        # Those that a note still shows something of stay, however old.
        oldest = self.branch.last - RECENT_PAGES
        for block in self.blocks:
            if 0 < block.first <= oldest or self.branched or len(self.branch.runs) > 1:
                shown = (message_number(p.page) for p in block.parts if p.resolution != "pointer")
                pages.update(page for page in shown if page and page in self.branch)
        return pages

    def for_snapshot(self) -> Transcript:
        """Return a copy with only the rows that an ordinary turn reads."""
        pages = self.working_set() | {block.first for block in self.blocks}
        pages |= {self.rows[page].unit for page in pages if page in self.rows}
        # The row after a pinned unit shows where that unit ends.
        pages.update(*(islice(self.branch.after(page), 1) for page in self.pinned))
        return replace(self, rows={page: self.rows[page] for page in pages if page in self.rows})

    def draft(self) -> Transcript:
        """Return a copy to which events can be applied before they are committed."""
        draft = object.__new__(Transcript)
        draft.__dict__.update(self.__dict__, rows=_Overlay(self.rows))
        return draft

    def apply(self, event: events.Event, seq: int) -> None:
        match event:
            case MessageAdded():
                self._add(event)
            case TurnTaken():
                self._take_turn(event, seq)
            case events.SessionOpened():
                self.opened = event
            case events.Claimed() if self.opened:
                self.opened, self.claimed = replace(self.opened, user=event.user), True
                # The layout shows the guest's memory, and the proxy knew the guest by their key.
                self.must_repack, self.holder = "claim", None
            case events.Remembering():
                self.remember = event.group
            case events.Borrowing():
                self.borrows_from = self.borrows_from.union(event.sessions)
            case events.CopiesErased():
                self.must_repack = "erasure"
            case events.Withdrawn():
                self.withdrawn = event
            case SlotSet(slot="system"):
                self.system = event
            case SlotSet(slot="tools"):
                self.tools = event
            case SlotSet(slot="trailer"):
                self.trailer = event
            case events.Branched():
                self._branch(event)
            case events.Reset():
                self._reset(event)
            case events.Unpinned():
                gone = set(event.pages)
                self.pinned = tuple(page for page in self.pinned if page not in gone)
                self.unpinned += (event,)
            case events.Compacted():
                self.must_repack = self.must_repack or "compact"
            case events.PageErased(message=True):
                self._erase(event)
            case events.NotesMade():
                self.noted_through = event.through
            case events.Summarised():
                self.summarised_through = event.page
            case events.StoryWritten(used=True):
                self.stories, self.story_refusals = (*self.stories, event), 0
            case events.StoryWritten():
                self.story_refusals += 1
                self.story_refused_at = self.next_page - 1
            case events.NameHeld():
                self.holder = event if event.caller else None
            case events.RoundsHidden():
                earlier = (each for each in self.rounds if each.pages[-1] < event.pages[0])
                self.rounds = (*earlier, event)
            case events.Calibrated():
                others = [each for each in self.calibrated.items() if each[0] != event.model]
                self.calibrated = dict([*others[1 - RECENT_MODELS :], (event.model, event)])
            case events.Closed():
                self.closed = True

    def _add(self, row: MessageAdded) -> None:
        self.rows[row.page] = row
        self.next_page = row.page + 1
        self.branch = self.branch.plus(row.page)
        self.closed = False
        if row.pinned:
            self.pinned += (row.page,)
        if row.summary == "hides":
            self.must_repack = self.must_repack or "summary"
        if row.unsigned:
            self.signed = row.page
        if row.is_ask:
            self.asks = (*self.asks[1 - RECENT_ASKS :], row.page)

    def _erase(self, event: events.PageErased) -> None:
        page = message_number(event.page) or 0
        if event.in_part:
            self.erased_in_part |= {page}
        else:
            self.erased |= {page}
        self.stories = tuple(story for story in self.stories if not story.covers(page))
        self.must_repack = "erasure"

    def _reset(self, event: events.Reset) -> None:
        self.hidden_through, self.must_repack = event.through, "reset"
        if event.resent:
            self.hidden = self.hidden.union(self.branch.between(1, event.through))
        elif self.next_page > 1:
            self.hidden = PageRanges(((1, self.next_page - 1),))
            self.calibrated = {
                model: replace(known, ceiling=0, relapses=0)
                for model, known in self.calibrated.items()
                if known.confirmed
            }

    def _branch(self, event: events.Branched) -> None:
        if not event.after and self.branch.runs:
            self.openings = (*self.openings[1 - RECENT_OPENINGS :], self.branch.first)
        self.branch = self.branch.between(1, event.after)
        if undone := [each for each in self.unpinned if each.by > event.after]:
            self.unpinned = tuple(each for each in self.unpinned if each.by <= event.after)
            self.pinned = tuple(sorted(chain(self.pinned, *(each.pages for each in undone))))
            self.must_repack = self.must_repack or "branch"
        self.pinned = tuple(page for page in self.pinned if page <= event.after)
        self.rounds = tuple(each for each in self.rounds if each.pages[-1] <= event.after)
        earlier = tuple(page for page in self.asks if page < event.ask)
        self.asks = (*earlier, event.ask) if event.ask else ()
        self.branched = self.branched or event.after < self.laid_out_through
        self.laid_out_through = min(self.laid_out_through, event.after)
        self.echo_after = event.after

    def _take_turn(self, turn: TurnTaken, seq: int) -> None:
        self.load = self.footprint_of_first(turn.keep).plus(footprint_of(turn.blocks))
        self.blocks = self.blocks[: turn.keep] + turn.blocks
        if not turn.keep:
            self.checkpoints += ((turn.turn, seq),)
        if turn.repack:
            self.repacked_through = self.next_page - 1
        if turn.repack or not self.turn:
            self.packed_for = turn.budget - turn.withheld
        if self.blocks and not self.blocks[-1].stands_for_pages:
            self.echo_after = self.branch.last
        self.turn = turn
        self.laid_out_through = self.branch.last
        self.branched = self.closed = False
        self.must_repack = None
