"""Divides a request's limits between what is fixed, the floors, and the rest."""

from __future__ import annotations

from collections.abc import Mapping

from clawvm.core.layout import Block, Footprint, footprint_of, total
from clawvm.core.pages import PageRanges
from clawvm.turn.layout.block_maker import BlockMaker
from clawvm.turn.layout.memory_placer import MemoryPlacer
from clawvm.turn.layout.memory_relevance import FindPages
from clawvm.turn.layout.ties import can_be_sent
from clawvm.turn.layout.units import POINTER_TOKENS, Unit, fitted_unit, is_read, whole_unit

MEMORY_SHARE = 0.25
"""Of the room above the floors, what memory may take above its own."""

# Below this, a result's pointer saves too little to be worth a page-in.
_ALWAYS_WHOLE_TOKENS = 300

Groups = dict[int, list[Block]]
"""What goes out as the provider's own messages, by the first page of each run of blocks."""


class Space:
    """A request's limits, and what remains of them after its fixed parts and its floors."""

    def __init__(
        self, maker: BlockMaker, limit: Footprint, fixed: Mapping[str, Footprint], find: FindPages
    ) -> None:
        """Divide the limit. `fixed` is what the request holds besides its blocks."""
        self.maker, self.limit = maker, limit
        self.memory = MemoryPlacer(maker, find)
        memory_floors = self.memory.floors()
        self.fixed = {**fixed, **memory_floors}
        self.for_blocks = limit.minus(total(fixed.values()))
        self.for_transcript = self.for_blocks.minus(total(memory_floors.values()))
        self.find_floors()

    def find_floors(self) -> None:
        """Find the transcript pages that must be sent, and the room that they leave."""
        transcript = self.maker.pages.transcript
        self.floors = transcript.floors()
        if ask := transcript.ask:
            self.floors = [*(row for row in self.floors if row.page != ask), transcript.row(ask)]
        self.room = self.for_transcript.minus(total(map(self.maker.floor_footprint, self.floors)))
        """What is left above the floors."""

    @property
    def for_results(self) -> Footprint:
        """The most that the results of one reply may take."""
        tokens = max(self.room.tokens // 2, min(self.room.tokens, _ALWAYS_WHOLE_TOKENS))
        return Footprint(tokens, self.room.size, self.room.images)

    def for_results_of(self, unit: Unit) -> Footprint:
        """Return the most that these results may take. Files that were asked for get more."""
        usual, pages = self.for_results, self.maker.pages
        results = [row for row in unit if row.role == "tool" and not self.maker.is_pinned(row)]
        wanted = sum(pages.footprint(row).tokens for row in results)
        if wanted <= usual.tokens:
            return usual
        beside = sum(pages.footprint(row).tokens for row in unit) - wanted
        most = self.room.tokens - beside - POINTER_TOKENS * (len(self.floors) + len(results))
        files = 0
        for tokens in sorted(pages.footprint(r).tokens for r in results if is_read(self.maker, r)):
            files += tokens if files + tokens <= most else 0
        rest = min(wanted - files, (most - files) // 2 + POINTER_TOKENS * len(results))
        return usual._replace(tokens=max(usual.tokens, files + rest)) if files else usual


def all_whole(space: Space, pages: PageRanges, left: Footprint) -> Groups | None:
    """Lay these pages out word for word, but for oversize new results. None if they do not fit."""
    maker, for_results = space.maker, space.for_results
    groups: Groups = {}
    answered = False
    transcript = maker.pages.transcript
    # What comes before these pages stays as the last request had it.
    maker.holds = lambda page: (
        page in pages
        or (
            page > transcript.hidden_through
            and any(b.kind == "message" and b.first == page for b in transcript.blocks)
        )
    )
    for unit in transcript.units_backward(pages):
        if not can_be_sent(maker, unit):
            return None
        blocks = whole_unit(maker, unit)
        footprint = footprint_of(blocks)
        if not answered and not footprint.within(for_results):
            most = space.for_results_of(unit)
            footprint = footprint_of(blocks := fitted_unit(maker, unit, most, None))
        groups[unit[0].page] = blocks
        answered = answered or unit[0].role == "assistant"
        left = left.minus(footprint)
        if min(left) < 0:
            return None
    return groups if min(left) >= 0 else None
