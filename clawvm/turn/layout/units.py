"""Lays out a unit, which is an assistant message and the results of its calls, as valid blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Footprint, Reason, footprint_of, total
from clawvm.turn.extracts import answered_call
from clawvm.turn.layout.block_maker import NOTHING, BlockMaker

Unit = Sequence[MessageAdded]

POINTER_TOKENS = 80
"""About the most that a pointer takes."""


def whole_unit(maker: BlockMaker, unit: Unit) -> list[Block]:
    """Lay a unit out word for word."""
    return _in_order(maker, unit, lambda row: maker.whole(row, reason_for(maker, row)))


def smallest_unit(maker: BlockMaker, unit: Unit) -> list[Block]:
    """Lay a unit out as pointers, except for what is pinned."""
    return fitted_unit(maker, unit, NOTHING, NOTHING)


def fitted_unit(
    maker: BlockMaker, unit: Unit, results: Footprint, head: Footprint | None
) -> list[Block]:
    """Lay a unit out with its results within one allowance and its head within another, if any."""
    shared = [row for row in unit if row.role == "tool" and not maker.is_pinned(row)]
    blocks, left = _share_out(maker, shared, results)

    def make_block(row: MessageAdded) -> Block:
        if row.page in blocks:
            return blocks[row.page]
        reason = reason_for(maker, row)
        return maker.whole(row, reason) if head is None else maker.shrunk(row, head, reason)

    return _in_order(maker, unit, make_block, left)


def reason_for(maker: BlockMaker, row: MessageAdded) -> Reason:
    """Return the reason that the layout gives for sending this page."""
    if maker.is_pinned(row):
        return "pinned"
    return (
        "ask" if row.page == maker.pages.transcript.ask else "page_in" if row.quotes else "recent"
    )


def is_read(maker: BlockMaker, row: MessageAdded) -> bool:
    """Tell whether a result is the text of files that the model asked for."""
    call = answered_call(maker.pages, row)
    return call is not None and call.reads is not None


def _share_out(
    maker: BlockMaker, rows: Unit, allowance: Footprint
) -> tuple[dict[int, Block], Footprint]:
    """Fit results into one allowance.

    Small results stay whole and the large ones share what is left. Page-ins are served first, and
    then the files that fit whole.
    """
    blocks = {row.page: maker.whole(row, reason_for(maker, row)) for row in rows}
    if not footprint_of(blocks.values()).within(allowance):
        maker.pages.prefetch(blocks)
        left, first = allowance, {row.page for row in rows if row.quotes}
        queue = sorted(rows, key=lambda row: (not row.quotes, blocks[row.page].load.tokens))
        free = allowance.tokens - POINTER_TOKENS * len(rows)
        for row in queue:
            needs = blocks[row.page].load.tokens - POINTER_TOKENS
            if row.quotes or (needs <= free and is_read(maker, row)):
                first.add(row.page)
                free -= needs
        queue.sort(key=lambda row: row.page not in first)
        for index, row in enumerate(queue):
            ways = 1 if row.page in first else len(queue) - index
            share = Footprint(left.tokens // ways, left.size // ways, left.images)
            blocks[row.page] = maker.shrunk(row, share, reason_for(maker, row))
            left = left.minus(blocks[row.page].load)
    return blocks, allowance.minus(total(block.load for block in blocks.values()))


def _in_order(
    maker: BlockMaker,
    unit: Unit,
    make_block: Callable[[MessageAdded], Block],
    media_room: Footprint | None = None,
) -> list[Block]:
    """Order a unit's blocks: the head, each result that is due, then whatever came between."""
    head, members = unit[0], unit[1:]
    blocks, later, attachments = [make_block(head)], [], []
    unanswered = {at for at, (id_, _) in enumerate(head.calls) if id_ not in head.opens}
    for row in members:
        if row.answers is None:
            later.append(make_block(row))
        else:
            blocks.append(make_block(row))
            unanswered.discard(row.answers)
        if row.attaches:
            block = maker.attachment(row)
            if media_room is None or block.load.within(media_room):
                attachments.append(block)
                media_room = media_room and media_room.minus(block.load)
    return blocks + [maker.repair(head, call) for call in sorted(unanswered)] + later + attachments
