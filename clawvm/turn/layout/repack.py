"""Lays a request out anew: the floors, the latest messages, and notes for the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from statistics import median_low

from clawvm.core.effort import expect_long_work
from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Footprint, footprint_of, total
from clawvm.core.pages import message_id
from clawvm.core.planner import require_fit
from clawvm.notes.compose import Room
from clawvm.turn.extracts import prefetch_extracts
from clawvm.turn.layout.block_maker import BlockMaker
from clawvm.turn.layout.digest import NoteMaker
from clawvm.turn.layout.edits import with_unique_ids
from clawvm.turn.layout.rereads import earlier_reads
from clawvm.turn.layout.space import MEMORY_SHARE, Groups, Space, all_whole
from clawvm.turn.layout.task import task_carried_on
from clawvm.turn.layout.thinking import leave_thinking_out
from clawvm.turn.layout.ties import can_be_sent, needed_by
from clawvm.turn.layout.units import POINTER_TOKENS, Unit, fitted_unit, smallest_unit, whole_unit
from clawvm.turn.layout.unpinning import unpin_superseded
from clawvm.turn.slots import Slots

TAIL_SHARE = 0.15
"""Of the room above the floors, what a repack keeps of the latest messages word for word."""

_LEAST_NOTE_TOKENS = 800
# A repack costs far more than a turn from the cache, so it makes room for four, with a margin.
_TURNS_AHEAD = 4.4
_MOST_FREED_SHARE = 0.72
_TURNS_MEASURED = 7


class Repack:
    """One fresh layout of a request within its space."""

    def __init__(self, space: Space, slots: Slots, for_passages: int) -> None:
        """Prepare a layout whose notes leave `for_passages` more tokens free than usual."""
        self._space, self._slots, self._for_passages = space, slots, for_passages
        self.maker, self.pages = space.maker, space.maker.pages
        self.transcript = transcript = self.pages.transcript
        self._shown = transcript.visible.after(transcript.summarised_at - 1)
        """The pages that may be sent, besides the floors."""

    def blocks(self, reason: str) -> tuple[Block, ...]:
        """Choose the blocks, or raise `BudgetError` if the floors do not fit."""
        space = self._space
        prefetch_extracts(self.pages)
        if unpin_superseded(self.pages, space.room.tokens):
            space.find_floors()
        if closing := leave_thinking_out(self.maker):
            space.fixed["closing note"] = closing.load
            space.for_blocks = space.for_blocks.minus(closing.load)
            space.for_transcript = space.for_transcript.minus(closing.load)
        rules, memory = self._place_memory()
        blocks = self._repacked(reason)
        # After the notes, so that a change in memory leaves those in the provider's cache.
        tail = max((i + 1 for i, block in enumerate(blocks) if block.kind == "digest"), default=0)
        blocks = tuple(filter(None, (rules, *blocks[:tail], memory, *blocks[tail:], closing)))
        return with_unique_ids(self.pages, blocks, 0)

    def _place_memory(self) -> tuple[Block | None, Block | None]:
        """Choose memory's blocks. What they take above their floors, the transcript loses."""
        space = self._space
        room = space.room.tokens - POINTER_TOKENS * (len(space.floors) + 1)
        spare = int(room * MEMORY_SHARE)
        for unit in islice(self._replies(), 1):
            if (files := space.for_results_of(unit)) != space.for_results:
                spare = min(spare, room - files.tokens - unit[0].load.tokens)
        blocks = space.memory.repacked(spare)
        left = space.for_blocks.minus(footprint_of(filter(None, blocks)))
        space.fixed["memory"], space.for_transcript = space.for_transcript.minus(left), left
        return blocks

    def _repacked(self, reason: str) -> tuple[Block, ...]:
        notes = NoteMaker(self.maker, self._slots)
        groups = self._floor_groups()
        if reason not in ("overflow", "compact") and (
            blocks := self._unpaged_layout(notes, groups)
        ):
            return blocks
        expect_long_work()
        if not self._footprint(notes, groups).within(self._space.for_transcript):
            if blocks := self._unpaged_layout(notes, groups):
                return blocks
            self._shrink_ask_or_raise(notes, groups)
        floors = self._footprint(notes, groups)
        room = self._space.for_transcript.minus(floors)
        low_water = self._space.for_transcript.minus(self._to_free(room))
        if reason == "compact" and (blocks := self._unpaged_layout(notes, groups, low_water)):
            return blocks

        units = self.transcript.units_backward(self._shown)
        self.maker.holds = groups.__contains__
        self._add_task(notes, groups, room)
        with_task = self._footprint(notes, groups)
        if self._add_unseen(notes, groups, units):
            for page in earlier_reads(self.pages):
                self._add_with_needed(notes, groups, self.transcript.unit_of(page))
            tail = Footprint(int(room.tokens * TAIL_SHARE), room.size // 2, room.images // 2)
            left = tail.minus(self._footprint(notes, groups).minus(with_task))
            self._add_tail(notes, groups, units, left)
        placed = self._footprint(notes, groups).plus(Footprint(self._for_passages))
        spare = low_water.minus(placed)
        # In a small window, forgetting costs more than repacking sooner.
        most = max(0, int((self._space.for_transcript.tokens - placed.tokens) * 0.85))
        usual = spare._replace(tokens=max(spare.tokens, min(_LEAST_NOTE_TOKENS, most)))
        # The user's words may take half of what would be freed.
        wider = max(usual.tokens, min(most, (usual.tokens + most) // 2 + _LEAST_NOTE_TOKENS))
        return notes.around(groups, Room(usual, usual._replace(tokens=wider)))

    def _to_free(self, room: Footprint) -> Footprint:
        """Free a quarter of the budget or half the room, and more if turns are large."""
        pairs = zip(self._space.limit, room, strict=True)
        freed = Footprint(*(min(most // 4, left // 2) for most, left in pairs))
        latest = islice(self._replies(), _TURNS_MEASURED)
        sizes = [sum(row.load.tokens for row in unit) for unit in latest]
        wanted = min(median_low(sizes or [0]) * _TURNS_AHEAD, room.tokens * _MOST_FREED_SHARE)
        return freed._replace(tokens=max(freed.tokens, int(wanted)))

    def _replies(self) -> Iterator[Unit]:
        """Yield the recent units that a reply opens, the newest first."""
        units = islice(self.transcript.units_backward(self._shown), 4 * _TURNS_MEASURED)
        return (unit for unit in units if unit[0].role == "assistant")

    def _add_task(self, notes: NoteMaker, groups: Groups, room: Footprint) -> None:
        """Add the task that the latest request carries on, if it takes at most half the room."""
        if task := task_carried_on(self.transcript):
            whole = {task.page: [self.maker.whole(task, "task")]}
            added = self._footprint(notes, groups | whole).minus(self._footprint(notes, groups))
            if added.within(Footprint(room.tokens // 2, room.size // 2, room.images)):
                groups |= whole

    def _unpaged_layout(
        self, notes: NoteMaker, floors: Groups, space: Footprint | None = None
    ) -> tuple[Block, ...]:
        """Return the layout with nothing paged out, if that fits."""
        hidden = {page: blocks for page, blocks in floors.items() if page not in self._shown}
        space = space or self._space.for_transcript
        if (shown := all_whole(self._space, self._shown, space)) is None:
            return ()
        if self.transcript.summarised_at:
            if any(page not in self._shown for page in earlier_reads(self.pages)):
                return ()
            self._add_task(notes, hidden, space.minus(self._footprint(notes, hidden | shown)))
        blocks = notes.around(hidden | shown)
        return blocks if footprint_of(blocks).within(space) else ()

    def _floor_groups(self) -> Groups:
        groups: Groups = {}
        units = {row.unit for row in self._space.floors if row.role == "tool" or row.calls}
        self.maker.holds = lambda page: False
        for unit in sorted(units):
            groups |= self._pinned_results(self.transcript.unit_of(unit))
        for row in self._space.floors:
            if row.unit not in units:
                groups[row.page] = [self.maker.floor(row)]
        return groups

    def _pinned_results(self, unit: Unit) -> Groups:
        """Lay pinned results out with their unit, or as notes if it cannot always be sent."""
        head, pinned = unit[0], list(filter(self.maker.is_pinned, unit))
        blocks = smallest_unit(self.maker, unit)
        if head.pinned or not (head.opens or self._crowds_out(head, blocks[0])):
            return {head.page: blocks}
        return {
            row.page: [
                (self.maker.without_call if row.role == "tool" else self.maker.whole)(row, "pinned")
            ]
            for row in pinned
        }

    def _crowds_out(self, head: MessageAdded, smallest: Block) -> bool:
        """Tell whether what cannot be cut from a reply would take half the room for good."""
        most = max(self._space.room.tokens // 2, POINTER_TOKENS * (len(head.calls) + 1))
        return head.role == "assistant" and smallest.load.tokens > most

    def _shrink_ask_or_raise(self, notes: NoteMaker, groups: Groups) -> None:
        ask = self.transcript.ask
        if ask and self.pages.settings.oversize == "page":
            room = self._space.for_transcript.minus(self._footprint(notes, groups)).plus(
                groups[ask][0].load
            )
            half = Footprint(room.tokens // 2, room.size // 2, room.images)
            whole, groups[ask] = (
                groups[ask],
                [self.maker.shrunk(self._space.floors[-1], half, "ask")],
            )
            self._space.room = self._space.room.plus(whole[0].load).minus(groups[ask][0].load)
        floors = dict(self._space.fixed)
        floors |= {message_id(page): footprint_of(blocks) for page, blocks in groups.items()}
        floors["pointers"] = notes.pointers(groups)
        for index, unit in enumerate(("tokens", "bytes", "images")):
            require_fit(
                {page: footprint[index] for page, footprint in floors.items()},
                self._space.limit[index],
                unit,
            )

    def _add_unseen(self, notes: NoteMaker, groups: Groups, units: Iterable[Unit]) -> bool:
        """Add the units back to the model's last reply. False if one had to be left out."""
        unseen = []
        for unit in units:
            if unit[0].page != self.transcript.ask:
                unseen.append(unit)
            if unit[0].role in ("assistant", "user"):
                # Before the ask, only results that the model has not yet seen are owed a place.
                owed = self.transcript.branch.between(1, unit[0].page - 1).last
                if unit[0].role == "assistant" or owed <= self.transcript.hidden_through:
                    break
                if self.transcript.row(owed).role != "tool":
                    break
        # A result that answers no call must not take the room of those that do.
        unseen.sort(key=lambda unit: unit[0].role == "tool")
        return all(self._add_with_needed(notes, groups, unit) for unit in unseen)

    def _add_with_needed(self, notes: NoteMaker, groups: Groups, unit: Unit) -> bool:
        """Add a unit after those that it needs, which go whole if there is room to spare."""
        if needed := self._missing(groups, unit):
            self.pages.prefetch(row.page for each in needed for row in each)
            before, room = dict(groups), self._space.room.tokens
            for lay_out, most in ((whole_unit, room // 4), (smallest_unit, room // 2)):
                if (
                    self._place_all(groups, needed, lay_out)
                    and sum(footprint_of(groups[each[0].page]).tokens for each in needed) <= most
                    and self._add_fitted(notes, groups, unit)
                ):
                    return True
                _restore(groups, before)
        return self._add_fitted(notes, groups, unit)

    def _missing(self, groups: Groups, unit: Unit) -> list[Unit]:
        return [each for each in needed_by(self.transcript, unit) if each[0].page not in groups]

    def _place_all(
        self,
        groups: Groups,
        units: Iterable[Unit],
        lay_out: Callable[[BlockMaker, Unit], list[Block]],
    ) -> bool:
        for unit in units:
            if not can_be_sent(self.maker, unit):
                return False
            _place(groups, unit, lay_out(self.maker, unit))
        return True

    def _add_fitted(self, notes: NoteMaker, groups: Groups, unit: Unit) -> bool:
        if not can_be_sent(self.maker, unit):
            return False
        others = {
            p: blocks for p, blocks in groups.items() if not unit[0].page <= p <= unit[-1].page
        }
        # Only where the unit lies matters to the pointers around it.
        place = [Block("message", unit[0].page, unit[-1].page, Footprint(), ())]
        space = self._space.for_transcript.minus(
            self._footprint(notes, others | {unit[0].page: place})
        )
        for blocks, most in self._shrinking_choices(unit, space):
            if footprint_of(blocks).within(most):
                _place(groups, unit, blocks)
                return True
        return False

    def _shrinking_choices(
        self, unit: Unit, space: Footprint
    ) -> Iterator[tuple[list[Block], Footprint]]:
        """Yield ever smaller blocks for a unit, each with the most that they may take."""
        maker, results = self.maker, self._space.for_results_of(unit)
        half = Footprint(*(amount // 2 for amount in self._space.room))
        # The first choice leaves room for a few more turns.
        yield fitted_unit(maker, unit, results, half), space._replace(tokens=space.tokens * 3 // 4)
        yield fitted_unit(maker, unit, results, Footprint(half.tokens // 4, half.size // 4)), space
        yield fitted_unit(maker, unit, results, Footprint()), space
        smallest = smallest_unit(maker, unit)
        yield fitted_unit(maker, unit, space.minus(footprint_of(smallest)), Footprint()), space
        yield smallest, space

    def _add_tail(
        self, notes: NoteMaker, groups: Groups, units: Iterable[Unit], allowance: Footprint
    ) -> None:
        for unit in units:
            if unit[0].role == "user" and unit[0].page in groups:
                continue
            before, needed = dict(groups), self._missing(groups, unit)
            placed = self._place_all(groups, [*needed, unit], whole_unit)
            rows = [row for each in (*needed, unit) for row in each]
            allowance = allowance.plus(_taken_by(before, rows)).minus(_taken_by(groups, rows))
            if needed:  # They split the note, and each part has its pointer.
                allowance = allowance.plus(notes.pointers(before)).minus(notes.pointers(groups))
            if not placed or min(allowance) < 0:
                _restore(groups, before)
                return

    def _footprint(self, notes: NoteMaker, groups: Groups) -> Footprint:
        return total(map(footprint_of, groups.values())).plus(notes.pointers(groups))


def _taken_by(groups: Groups, rows: Unit) -> Footprint:
    return footprint_of(block for row in rows for block in groups.get(row.page, ()))


def _restore(groups: Groups, before: Groups) -> None:
    groups.clear()
    groups.update(before)


def _place(groups: Groups, unit: Unit, blocks: list[Block]) -> None:
    for row in unit:
        groups.pop(row.page, None)
    groups[unit[0].page] = blocks
