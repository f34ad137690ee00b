"""Chooses a turn's layout: extends the last one if that fits, and otherwise repacks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from clawvm.core.errors import BudgetError
from clawvm.core.layout import Block, Footprint, footprint_of, total
from clawvm.turn.layout.block_maker import BlockMaker
from clawvm.turn.layout.calibration import Calibration
from clawvm.turn.layout.extend import extend
from clawvm.turn.layout.memory_relevance import FindPages
from clawvm.turn.layout.page_in import Find, PageIn
from clawvm.turn.layout.repack import Repack
from clawvm.turn.layout.space import Space
from clawvm.turn.layout.thinking import keeps_thinking_valid
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import last_request
from clawvm.turn.slots import Slots


class Layout(NamedTuple):
    """The blocks chosen for a request, with the figures that the turn records."""

    blocks: tuple[Block, ...]
    footprint: Footprint
    """Of the blocks alone."""
    repack: str | None
    """Why it was made anew, if it was."""
    counted: int
    """The whole request's tokens, before calibration."""
    room: int
    budget: int
    calibration: Calibration
    drafted: Mapping[str, Any]
    """Renderings that are not stored yet, by reference."""


def choose_layout(
    pages: Pages, slots: Slots, model: str, find: Find, find_pages: FindPages
) -> Layout:
    """Choose what the request holds, or raise `BudgetError` if the floors do not fit."""
    last_request(pages)  # Its renderings are used again where they can be.
    last = pages.transcript.turn
    maker = BlockMaker(pages, last.turn + 1 if last else 1)
    limit, calibration = pages.settings.limits(pages.transcript), Calibration(pages, model)
    fixed = slots.footprints() | {"framing": pages.format.framing}
    while True:
        allowed = Footprint(calibration.allowance(limit.tokens), limit.size, limit.images)
        space = Space(maker, allowed, fixed, find_pages)
        try:
            blocks, footprint, repack = _extend_or_repack(space, slots, PageIn(space, find))
        except BudgetError as error:
            # Only the caller's own limits refuse a turn, never what was learned from a provider.
            if allowed == limit:
                raise
            calibration.relax_for_floors(limit.tokens, allowed.tokens + error.shortfall)
            continue
        counted, room = total(fixed.values()).tokens + footprint.tokens, space.room.tokens
        return Layout(
            blocks, footprint, repack, counted, room, limit.tokens, calibration, maker.drafted
        )


def _extend_or_repack(
    space: Space, slots: Slots, page_in: PageIn
) -> tuple[tuple[Block, ...], Footprint, str | None]:
    outcome = extend(space)
    if not isinstance(outcome, str):
        blocks = page_in.extended(outcome[0])
        footprint = outcome[1] if blocks is outcome[0] else footprint_of(blocks)
        if not footprint.within(space.for_blocks):
            outcome = "overflow"
        elif keeps_thinking_valid(space.maker, slots, blocks):
            return blocks, footprint, None
        else:
            outcome = "thinking"
    for_passages = page_in.room_wanted(outcome)
    whole_space = space.for_blocks  # A repack takes its closing note out of the space.
    blocks = Repack(space, slots, for_passages).blocks(outcome)
    blocks = page_in.repacked(blocks, whole_space.minus(footprint_of(blocks)))
    return blocks, footprint_of(blocks), outcome
