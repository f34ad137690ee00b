"""Choosing a turn's layout: grow the last one at its tail if that fits, or else repack."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from clawvm.core.layout import Block, Footprint, load_of, total
from clawvm.core.pages import PageRanges, message_id
from clawvm.core.planner import require_fit
from clawvm.turn.layout.digest import Digest
from clawvm.turn.layout.edits import with_unique_ids
from clawvm.turn.layout.forgeries import layout_is_forged
from clawvm.turn.layout.forms import BlockMaker
from clawvm.turn.layout.reminders import unpin_superseded
from clawvm.turn.layout.residents import MemoryPlacer
from clawvm.turn.layout.thinking import keeps_thinking_valid, leave_thinking_out
from clawvm.turn.layout.units import Unit, fitted_unit, smallest_unit, whole_unit
from clawvm.turn.page_notes import prefetch_notes
from clawvm.turn.slots import Slots

TAIL_SHARE = 0.15
"""Of the room above the floors, what a repack keeps of the latest messages word for word."""

MEMORY_SHARE = 0.25
"""Of that room, what memory may take above its floors."""

_POINTER_TOKENS = 60
_LEAST_NOTE_TOKENS = 800
# Below this, a result's pointer saves too little to be worth a page-in.
_ALWAYS_WHOLE_TOKENS = 300
# A budget that wobbles from turn to turn should not break the cache each time.
_BUDGET_GROWTH = 1.25

Groups = dict[int, list[Block]]
"""What goes out as the provider's own messages, by the first page of each run of blocks."""


class Layout(NamedTuple):
    blocks: tuple[Block, ...]
    load: Footprint
    room: int
    repack: str | None


class Packer:
    def __init__(
        self, forms: BlockMaker, slots: Slots, limit: Footprint, fixed: Mapping[str, Footprint]
    ) -> None:
        """`fixed` is what the request holds besides its blocks."""
        self.slots = slots
        self.residents = MemoryPlacer(forms)
        self.forms, self.limit, self.fixed = forms, limit, {**fixed, **self.residents.floors()}
        self.pages, self.transcript = forms.pages, forms.pages.transcript
        self.for_blocks = limit.minus(total(fixed.values()))
        self.space = limit.minus(total(self.fixed.values()))
        """What the transcript may take."""
        self._find_floors()

    def layout(self) -> Layout:
        outcome = self._must_repack() or self._extended()
        if isinstance(outcome, Layout):
            if keeps_thinking_valid(self.forms, self.slots, outcome.blocks):
                return outcome
            outcome = "thinking"
        prefetch_notes(self.pages)
        if unpin_superseded(self.pages, self.room.tokens):
            self._find_floors()
        if closing := leave_thinking_out(self.forms):
            self._set_aside("closing note", closing.load)
        rules, memory = self._place_memory()
        blocks = self._repacked(outcome)
        # After the notes, so that a change in memory leaves those in the provider's cache.
        tail = max((i + 1 for i, block in enumerate(blocks) if block.kind == "digest"), default=0)
        blocks = tuple(filter(None, (rules, *blocks[:tail], memory, *blocks[tail:], closing)))
        blocks = with_unique_ids(self.pages, blocks, 0)
        return Layout(blocks, load_of(blocks), self.room.tokens, outcome)

    def _find_floors(self) -> None:
        transcript = self.transcript
        self.floors = transcript.floors()
        self.floors += [transcript.row(transcript.ask)] if transcript.ask else []
        self.room = self.space.minus(total(map(self.pages.load, self.floors)))

    def _set_aside(self, name: str, load: Footprint) -> None:
        self.fixed[name] = load
        self.for_blocks, self.space = self.for_blocks.minus(load), self.space.minus(load)

    def _place_memory(self) -> tuple[Block | None, Block | None]:
        """Memory's blocks for a repack. What they take above their floors leaves `space`."""
        pointers = _POINTER_TOKENS * (len(self.floors) + 1)
        blocks = self.residents.repacked(int((self.room.tokens - pointers) * MEMORY_SHARE))
        space = self.for_blocks.minus(load_of(filter(None, blocks)))
        self.fixed["memory"] = self.space.minus(space)
        self.space = space
        return blocks

    def _must_repack(self) -> str | None:
        transcript, settings = self.transcript, self.pages.settings
        if transcript.must_repack or not transcript.turn:
            return transcript.must_repack
        if transcript.turn.counter != settings.counter.name:
            return "counter"
        if transcript.turn.memory_tools != settings.memory_tools:
            return "tools"
        if self.residents.erased():
            return "erasure"
        if layout_is_forged(self.pages):
            return "labels"
        grown = self.limit.tokens > transcript.packed_for * _BUDGET_GROWTH
        parts = (part for block in transcript.blocks for part in block.parts)
        if grown and any(part.reason in ("evicted", "oversize") for part in parts):
            return "budget"
        return None

    def _extended(self) -> Layout | str:
        """The last layout with the new pages at its tail, or the reason why that will not do."""
        transcript = self.transcript
        pending = transcript.branch.after(transcript.laid_out_through)
        # A unit is laid out as one: it is done again if it gained or lost a member.
        changed = transcript.laid_out_through if transcript.branched else pending.first
        start = transcript.row(changed).unit if changed else 0
        kept = transcript.blocks
        if changed or transcript.branched:
            kept = _before(kept, start)
            if any(b.kind == "digest" for b in transcript.blocks[len(kept) :]):
                return "branch" if transcript.branched else "overflow"
            ask_is_older = transcript.branched and 0 < transcript.ask < start
            if ask_is_older and not any(b.is_original and b.first == transcript.ask for b in kept):
                return "branch"
        redo = (
            transcript.branch.after(start - 1) if changed or transcript.branched else PageRanges()
        )
        load = transcript.load_of_first(len(kept))
        groups = self._all_whole(redo, self.for_blocks.minus(load))
        if groups is None:
            return "overflow"
        added = [block for head in sorted(groups) for block in groups[head]]
        if news := self.residents.news(kept, int(self.room.tokens * MEMORY_SHARE)):
            # The user's message stays last.
            at = len(added) - (bool(added) and added[-1].first == transcript.ask)
            added[at:at] = news
        old_rules = kept[:1] if kept and kept[0].kind == "rules" else ()
        rules = self.residents.rules(old_rules[0] if old_rules else None)
        if (new_rules := (rules,) if rules else ()) != old_rules:
            kept = new_rules + kept[len(old_rules) :]
            load = load_of(kept)
        load = load.plus(load_of(added))
        if not load.within(self.for_blocks):
            return "overflow"
        blocks = with_unique_ids(self.pages, (*kept, *added), len(kept))
        return Layout(blocks, load, self.room.tokens, None)

    def _all_whole(self, pages: PageRanges, space: Footprint) -> Groups | None:
        """These pages word for word, but for oversize new results; None if they do not fit."""
        groups: Groups = {}
        answered = False
        for unit in self.transcript.units_backward(pages):
            blocks = whole_unit(self.forms, unit)
            load = load_of(blocks)
            if not answered and not load.within(self._for_results()):
                load = load_of(blocks := fitted_unit(self.forms, unit, self._for_results(), None))
            groups[unit[0].page] = blocks
            answered = answered or unit[0].role == "assistant"
            space = space.minus(load)
            if min(space) < 0:
                return None
        return groups if min(space) >= 0 else None

    def _for_results(self) -> Footprint:
        tokens = max(self.room.tokens // 2, min(self.room.tokens, _ALWAYS_WHOLE_TOKENS))
        return Footprint(tokens, self.room.size, self.room.images)

    def _repacked(self, reason: str) -> tuple[Block, ...]:
        digest = Digest(self.forms, self.slots)
        groups = self._floor_groups()
        if reason not in ("overflow", "compact") and (blocks := self._everything(digest, groups)):
            return blocks
        if not self._load(digest, groups).within(self.space):
            if blocks := self._everything(digest, groups):
                return blocks
            self._shrink_ask_or_raise(digest, groups)
        floors = self._load(digest, groups)
        room = self.space.minus(floors)
        # Free a quarter of the budget, or half the room if that is less.
        freed = Footprint(
            *(min(most // 4, left // 2) for most, left in zip(self.limit, room, strict=True))
        )
        low_water = self.space.minus(freed)
        if reason == "compact" and (blocks := self._everything(digest, groups, low_water)):
            return blocks

        units = self.transcript.units_backward(self.transcript.visible)
        if self._add_unseen(digest, groups, units):
            tail = Footprint(int(room.tokens * TAIL_SHARE), room.size // 2, room.images // 2)
            self._add_tail(groups, units, tail.minus(self._load(digest, groups).minus(floors)))
        placed = self._load(digest, groups)
        spare = low_water.minus(placed)
        # In a small window, forgetting costs more than repacking sooner.
        least = min(_LEAST_NOTE_TOKENS, int((self.space.tokens - placed.tokens) * 0.85))
        spare = spare._replace(tokens=max(spare.tokens, least))
        return digest.around(groups, spare)

    def _everything(
        self, digest: Digest, floors: Groups, space: Footprint | None = None
    ) -> tuple[Block, ...]:
        """The layout with nothing paged out, if that fits."""
        hidden = {p: blocks for p, blocks in floors.items() if p <= self.transcript.hidden_through}
        space = space or self.space
        if (shown := self._all_whole(self.transcript.visible, space)) is None:
            return ()
        blocks = digest.around(hidden | shown)
        return blocks if load_of(blocks).within(space) else ()

    def _floor_groups(self) -> Groups:
        groups: Groups = {}
        units = {row.unit for row in self.floors if row.role == "tool"}
        for unit in sorted(units):
            groups[unit] = smallest_unit(self.forms, self.transcript.unit_of(unit))
        for row in self.floors:
            if row.unit not in units:
                groups[row.page] = [self.forms.whole(row, "pinned" if row.pinned else "ask")]
        return groups

    def _shrink_ask_or_raise(self, digest: Digest, groups: Groups) -> None:
        ask = self.transcript.ask
        if ask and self.pages.settings.oversize == "page":
            room = self.space.minus(self._load(digest, groups)).plus(groups[ask][0].load)
            half = Footprint(room.tokens // 2, room.size // 2, room.images)
            whole, groups[ask] = groups[ask], [self.forms.shrunk(self.floors[-1], half, "ask")]
            self.room = self.room.plus(whole[0].load).minus(groups[ask][0].load)
        floors = dict(self.fixed)
        floors |= {message_id(page): load_of(blocks) for page, blocks in groups.items()}
        floors["pointers"] = digest.pointers(groups)
        for index, unit in enumerate(("tokens", "bytes", "images")):
            require_fit(
                {page: load[index] for page, load in floors.items()}, self.limit[index], unit
            )

    def _add_unseen(self, digest: Digest, groups: Groups, units: Iterable[Unit]) -> bool:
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
        return all(self._add_fitted(digest, groups, unit) for unit in unseen)

    def _add_fitted(self, digest: Digest, groups: Groups, unit: Unit) -> bool:
        others = {
            p: blocks for p, blocks in groups.items() if not unit[0].page <= p <= unit[-1].page
        }
        # Only where the unit lies matters to the pointers around it.
        place = [Block("message", unit[0].page, unit[-1].page, Footprint(), ())]
        space = self.space.minus(self._load(digest, others | {unit[0].page: place}))
        for blocks, most in self._ever_smaller(unit, space):
            if load_of(blocks).within(most):
                _place(groups, unit, blocks)
                return True
        return False

    def _ever_smaller(
        self, unit: Unit, space: Footprint
    ) -> Iterator[tuple[list[Block], Footprint]]:
        """Forms of a unit, the best first, each with the most that it may take."""
        forms, results = self.forms, self._for_results()
        half = Footprint(*(amount // 2 for amount in self.room))
        # The first choice leaves room for a few more turns.
        yield fitted_unit(forms, unit, results, half), space._replace(tokens=space.tokens * 3 // 4)
        yield fitted_unit(forms, unit, results, Footprint(half.tokens // 4, half.size // 4)), space
        yield fitted_unit(forms, unit, results, Footprint()), space
        smallest = smallest_unit(forms, unit)
        yield fitted_unit(forms, unit, space.minus(load_of(smallest)), Footprint()), space
        yield smallest, space

    def _add_tail(self, groups: Groups, units: Iterable[Unit], allowance: Footprint) -> None:
        for unit in units:
            if unit[0].page == self.transcript.ask:
                continue
            blocks = whole_unit(self.forms, unit)
            placed = load_of(block for row in unit for block in groups.get(row.page, ()))
            allowance = allowance.minus(load_of(blocks)).plus(placed)
            if min(allowance) < 0:
                return
            _place(groups, unit, blocks)

    def _load(self, digest: Digest, groups: Groups) -> Footprint:
        return total(map(load_of, groups.values())).plus(digest.pointers(groups))


def _place(groups: Groups, unit: Unit, blocks: list[Block]) -> None:
    for row in unit:
        groups.pop(row.page, None)
    groups[unit[0].page] = blocks


def _before(blocks: tuple[Block, ...], page: int) -> tuple[Block, ...]:
    """The leading blocks that hold nothing from `page` on."""
    keep = len(blocks)
    for index in range(len(blocks) - 1, -1, -1):
        if blocks[index].last >= max(page, 1):
            keep = index
        elif blocks[index].last:
            break
    return blocks[:keep]
