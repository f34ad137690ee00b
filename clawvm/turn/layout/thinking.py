"""Keeps signed thinking valid. A provider accepts it only after the request that it answered."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.events import Compacted
from clawvm.core.layout import Block
from clawvm.core.transcript import Transcript
from clawvm.turn.layout.block_maker import BlockMaker
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import common_prefix, last_request, render
from clawvm.turn.render.shape import unchanged_blocks
from clawvm.turn.slots import Slots


def keeps_thinking_valid(maker: BlockMaker, slots: Slots, blocks: Sequence[Block]) -> bool:
    """Tell whether the provider would accept all the signed thinking in these blocks."""
    pages, transcript = maker.pages, maker.pages.transcript
    if not transcript.signed:
        return True
    last, versions = transcript.turn, (slots.version("system"), slots.version("tools"))
    same_slots = not last or (last.system, last.tools) == versions
    same = common_prefix(transcript.blocks, blocks) if same_slots else 0
    body, _ = render(pages, blocks, maker.drafted)
    same = pages.format.same_in_request(last_request(pages).messages, body, same)
    requests = (transcript.blocks, last_request(pages).messages), (blocks, body)
    same = same and unchanged_blocks(pages.format, same, *requests)
    changed = not same_slots or same < len(transcript.blocks)
    has_own = transcript.repacked_through <= transcript.ask < transcript.signed
    if changed and not has_own and _in_tool_turn(transcript):
        return False  # The note that closed the tool turn may be among what changed.
    if _continues_unsigned(transcript) and _in_tool_turn(transcript):
        return False  # The two replies are read as one, which would not open with its thinking.
    return not _follows_unseen(transcript, blocks[same:], changed=changed)


def leave_thinking_out(maker: BlockMaker) -> Block | None:
    """Leave all thinking out of a repack, and return a block that closes any open tool turn.

    An open tool turn would need its own thinking.
    """
    transcript = maker.pages.transcript
    maker.unsigned_through = last = transcript.branch.last
    return maker.closing(last) if transcript.signed and _in_tool_turn(transcript) else None


def drop_refused_thinking(pages: Pages) -> bool:
    """Make the next turn repack. False if the last request held no thinking."""
    transcript = pages.transcript
    held = bool(transcript.signed) and transcript.laid_out_through > transcript.repacked_through
    if held:
        pages.changes.emit_exclusive(Compacted())
    return held


def _in_tool_turn(transcript: Transcript) -> bool:
    last = transcript.visible.last
    if last in (0, transcript.ask):
        return False
    row = transcript.row(last)
    return row.role != "assistant" or bool(row.calls)


def _continues_unsigned(transcript: Transcript) -> bool:
    """Tell whether a reply follows one that ended the last request without its thinking."""
    edit = transcript.blocks[-1].edit if transcript.blocks else None
    following = transcript.branch.after(transcript.laid_out_through).first
    return bool(edit and edit.unsigned and following and transcript.row(following).unsigned)


def _follows_unseen(transcript: Transcript, added: Sequence[Block], *, changed: bool) -> bool:
    """Tell whether thinking follows something that the model had not seen when it thought it.

    `changed` says that these blocks replace some of the last request.
    """
    for block in added:
        live = block.kind == "message" and block.first > transcript.repacked_through
        if changed and live and transcript.row(block.first).unsigned:
            return True
        changed = changed or not block.is_original or bool(block.edit)
    return False
