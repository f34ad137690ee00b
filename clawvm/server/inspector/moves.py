"""An index of how each page's place in the request changed, and of what else happened to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from clawvm.core import events
from clawvm.core.layout import Block, Part
from clawvm.core.pages import PageRanges, Resolution, ScopeKind, message_id, message_number
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import absence, is_notice, joined, parts_of_pages


class Place(NamedTuple):
    """What a request holds of a page."""

    resolution: Resolution | None
    tokens: int
    reason: str
    passages: int = 0
    """How many of the tokens a search brought back."""
    version: str = ""
    """A memory page's revision, or the number of the tools or the system text."""
    withdrawn: bool = False
    """For a memory page: a notice further on in the request says that it no longer holds."""

    @property
    def in_note(self) -> bool:
        """For a message: a note stands for it, whether or not it shows any of it."""
        return self.reason in ("utility", "evicted", "demand")


class Move(NamedTuple):
    """A page has this place from this turn on."""

    turn: int
    place: Place


class Incident(NamedTuple):
    """Something that happened to a page in a turn or after it, and is no move."""

    turn: int
    kind: Literal["read", "reused", "fault", "archived", "erased", "erased in part"]
    detail: str = ""


class TurnFacts(NamedTuple):
    """What a turn's layout had to work with."""

    repack: str | None
    allowed: int
    """The budget, less what calibration withheld."""
    wanted: int
    """The request before, with the new messages whole."""
    room: int
    ask: int
    ask_before: int
    """The user's latest message at the turn before."""
    last_page: int
    tail: int
    """The page after the last that a note stands for."""
    note_tokens: int
    noted_pages: int
    memory_tools: bool
    seen: Mapping[ScopeKind, int]
    """The latest change to each scope's memory."""


def is_page_in(was: Place | None, now: Place, turn: TurnFacts) -> bool:
    """Tell whether a turn's search brought passages back. A repack keeps none of the old ones."""
    return now.passages > (was.passages if was and not turn.repack else 0)


class Moves:
    """Folds a session's events. A turn costs only as much as the blocks that it changed."""

    def __init__(self) -> None:
        self.of_page: dict[str, list[Move]] = {}
        self.incidents: dict[str, list[Incident]] = {}
        self.turns: list[TurnFacts] = []
        self.count = 0
        self._blocks: tuple[Block, ...] = ()
        self._parts: defaultdict[str, list[Part]] = defaultdict(list)
        """Each page's pieces in the latest layout, in order."""
        self._due: set[str] = set()
        """The pages that the next turn may move, besides those in the blocks that it changes."""
        self._visible = PageRanges()
        self._wanted = 0

    def last_sent(self, page: str, resolution: Resolution) -> int:
        """Return the latest turn that moved a page to this resolution, or 0."""
        moves = reversed(self.of_page.get(page, ()))
        return next((t for t, at in moves if at.tokens and at.resolution == resolution), 0)

    def apply(self, event: events.Event, transcript: Transcript) -> None:
        """Take in an event that has just been applied to the transcript."""
        match event:
            case events.MessageAdded():
                self._due.add(message_id(event.page))
                self._wanted += event.load.tokens
            case events.TurnTaken():
                self._take_turn(event, transcript)
            case events.Branched():
                self._due.update(map(message_id, self._visible.after(event.after)))
            case events.Reset():
                self._due.update(map(message_id, self._visible.between(1, event.through)))
            case events.PagedIn():
                for page in dict.fromkeys(event.pages):
                    self._note(page, Incident(len(self.turns), "read"))
            case events.ResultReused():
                self._note(message_id(event.page), Incident(len(self.turns), "reused"))
            case events.PageErased(message=True):
                erased = Incident(len(self.turns), "erased in part" if event.in_part else "erased")
                self._note(event.page, erased)

    def _note(self, page: str, incident: Incident) -> None:
        self.incidents.setdefault(page, []).append(incident)
        self.count += 1

    def _take_turn(self, turn: events.TurnTaken, transcript: Transcript) -> None:
        self.turns.append(self._facts(turn, transcript))
        for part in _pieces(self._blocks[turn.keep :]):
            self._parts[part.page].pop()
            self._due.add(part.page)
        for part in _pieces(turn.blocks):
            self._parts[part.page].append(part)
            self._due.add(part.page)
        for page in self._due:
            self._move(page, turn.turn, self._place(page, transcript))
        for slot in filter(None, (transcript.tools, transcript.system)):
            place = Place("full", slot.load.tokens, "pinned", version=str(slot.version))
            self._move(slot.slot, turn.turn, place)
        for fault in turn.faults:
            self._note(fault.page, Incident(turn.turn, "fault", f"{fault.kind}: {fault.cause}"))
        self._blocks, self._visible = transcript.blocks, transcript.visible
        self._due, self._wanted = set(), turn.tokens

    def _facts(self, turn: events.TurnTaken, transcript: Transcript) -> TurnFacts:
        notes = [block for block in transcript.blocks if block.kind == "digest"]
        return TurnFacts(
            repack=turn.repack,
            allowed=turn.budget - turn.withheld,
            wanted=self._wanted,
            room=turn.room,
            ask=transcript.ask,
            ask_before=self.turns[-1].ask if self.turns else 0,
            last_page=transcript.next_page - 1,
            tail=notes[-1].last + 1 if notes else 0,
            note_tokens=sum(note.load.tokens for note in notes),
            noted_pages=sum(len(transcript.branch.between(n.first, n.last)) for n in notes),
            memory_tools=turn.memory_tools,
            seen=turn.seen,
        )

    def _place(self, page: str, transcript: Transcript) -> Place:
        parts, number = self._parts[page], message_number(page)
        if not parts:
            del self._parts[page]
            reason = absence(transcript, number) if number else "unsent"
            return Place("pointer" if reason == "evicted" else None, 0, reason)
        if parts[-1].revision or is_notice(parts[-1]):
            return _place_of_memory(parts, transcript)
        whole = parts[0]
        for part in parts[1:]:
            whole = joined(whole, part)
        passages = sum(part.tokens for part in parts if part.reason == "demand")
        return Place(whole.resolution, whole.tokens, whole.reason, passages)

    def _move(self, page: str, turn: int, place: Place) -> None:
        moves = self.of_page.setdefault(page, [])
        if not moves or _differ(moves[-1].place, place):
            moves.append(Move(turn, place))
            self.count += 1


def _pieces(blocks: tuple[Block, ...]) -> Iterator[Part]:
    for block in blocks:
        if block.shows_pages or block.kind in ("rules", "memory"):
            yield from parts_of_pages(block)


def _place_of_memory(parts: list[Part], transcript: Transcript) -> Place:
    """Return the place of the newest version that a request holds."""
    rules = (block.parts for block in transcript.blocks if block.kind == "rules")
    if len(parts) > 1 and any(parts[0] in each for each in rules):
        parts = parts[:1]  # The rules come first, but are always up to date.
    withdrawn = is_notice(parts[-1])
    if not (newest := next((part for part in reversed(parts) if part.revision), None)):
        return Place(None, 0, "unsent", withdrawn=withdrawn)  # The model had read it by itself.
    return Place(newest.resolution, newest.tokens, newest.reason, 0, newest.revision, withdrawn)


def _differ(old: Place, new: Place) -> bool:
    """Tell whether a page moved. If it is sent as it was, another reason alone is no move.

    So a place's reason is that of its own turn, and may not have held until the next move.
    """
    return old._replace(reason=new.reason if new.tokens else old.reason) != new
