"""Grows the last layout at its tail, which keeps the provider's cache."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.layout import Block, Footprint, footprint_of
from clawvm.core.pages import PageRanges
from clawvm.core.transcript import Transcript
from clawvm.turn.layout.edits import with_unique_ids
from clawvm.turn.layout.forgeries import layout_is_forged
from clawvm.turn.layout.rereads import earlier_reads
from clawvm.turn.layout.space import MEMORY_SHARE, Space, all_whole
from clawvm.turn.render.blocks import last_request
from clawvm.turn.render.shape import needs_shaping

# A budget that wobbles from turn to turn should not break the cache each time.
BUDGET_GROWTH = 1.25


def extend(space: Space) -> tuple[tuple[Block, ...], Footprint] | str:
    """Return the last blocks with the new pages after them, or the reason for a repack."""
    if reason := _must_repack(space):
        return reason
    pages = space.maker.pages
    transcript = pages.transcript
    pending = transcript.branch.after(transcript.laid_out_through)
    # A unit is laid out as one: it is done again if it gained or lost a member.
    changed = transcript.laid_out_through if transcript.branched else pending.first
    start = transcript.row(changed).unit if changed else 0
    kept = transcript.blocks
    if changed or transcript.branched:
        kept = _before(kept, start)
        if not start:  # They were for a first message that has been edited away.
            kept = tuple(block for block in kept if block.kind != "passages")
        if (cut := transcript.blocks[len(kept) :]) and any(b.kind == "digest" for b in cut):
            return "branch" if transcript.branched else "overflow"
        ask_is_older = transcript.branched and 0 < transcript.ask < start
        if ask_is_older and not any(b.is_original and b.first == transcript.ask for b in kept):
            return "branch"
    redo = transcript.branch.after(start - 1) if changed or transcript.branched else PageRanges()
    footprint = transcript.footprint_of_first(len(kept))
    groups = all_whole(space, redo, space.for_blocks.minus(footprint))
    if groups is None:
        return "overflow"
    added = [block for head in sorted(groups) for block in groups[head]]
    for page in earlier_reads(pages):
        if not any(block.is_original and block.first == page for block in (*kept, *added)):
            return "reread"
    if memory_blocks := space.memory.tail_blocks(kept, int(space.room.tokens * MEMORY_SHARE)):
        at = place_at_tail(transcript, added)
        added[at:at] = memory_blocks
    old_rules = kept[:1] if kept and kept[0].kind == "rules" else ()
    rules = space.memory.rules(old_rules[0] if old_rules else None)
    if (new_rules := (rules,) if rules else ()) != old_rules:
        kept = new_rules + kept[len(old_rules) :]
        footprint = footprint_of(kept)
    footprint = footprint.plus(footprint_of(added))
    if not footprint.within(space.for_blocks):
        return "overflow"
    blocks = with_unique_ids(pages, (*kept, *added), len(kept))
    return blocks, footprint


def _must_repack(space: Space) -> str | None:
    pages = space.maker.pages
    transcript, settings = pages.transcript, pages.settings
    if transcript.must_repack or not transcript.turn:
        return transcript.must_repack
    if transcript.turn.counter != settings.counter.name:
        return "counter"
    if transcript.turn.memory_tools != settings.memory_tools:
        return "tools"
    if space.memory.erased():
        return "erasure"
    if layout_is_forged(pages):
        return "labels"
    if not transcript.turn.shaped and needs_shaping(
        pages.format, pages.stored.blocks, last_request(pages).messages
    ):
        return "shape"
    if space.limit.tokens > transcript.packed_for * BUDGET_GROWTH:
        parts = (part for block in transcript.blocks for part in block.parts)
        if any(part.reason in ("evicted", "oversize") for part in parts):
            return "budget"
    return None


def place_at_tail(transcript: Transcript, added: Sequence[Block]) -> int:
    """Find the place before the user's new message, or else after the latest results."""
    for at in reversed(range(len(added))):
        if not added[at].first or added[at].kind == "closing":
            continue
        row = transcript.row(added[at].first)
        if row.page == transcript.ask:
            return at
        if added[at].kind != "message" or row.role == "tool":
            return at + 1
        if row.role == "assistant":
            # A request that ends in a reply asks the model to go on with it.
            return at if at == len(added) - 1 else at + 1
    return 0


def _before(blocks: tuple[Block, ...], page: int) -> tuple[Block, ...]:
    """Return the leading blocks that hold nothing from `page` on."""
    keep = len(blocks)
    for index in range(len(blocks) - 1, -1, -1):
        if blocks[index].last >= max(page, 1):
            keep = index
        elif blocks[index].last:
            break
    return blocks[:keep]
