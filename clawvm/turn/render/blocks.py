"""Renders a layout's blocks as messages. Every replica gets the same bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from clawvm.core.layout import Block
from clawvm.core.pages import ERASED, message_number
from clawvm.formats.base import View
from clawvm.formats.messages import Message
from clawvm.turn.layout.block_maker import attachment_message
from clawvm.turn.pages import Pages
from clawvm.turn.render.last_request import LastRequest
from clawvm.turn.render.renderings import fetch


class Rendered(NamedTuple):
    """A layout as messages, with the renderings that they were made from."""

    messages: list[Message]
    """One for each block."""
    renderings: dict[str, Any]
    """Those of the blocks that the last request did not open with."""


def last_request(pages: Pages) -> LastRequest:
    """Return the session's last request, rendered anew if another process made it."""
    last, blocks = pages.caches.of(LastRequest), pages.stored.blocks
    if last.blocks is not blocks and last.blocks != blocks:
        last.replace(blocks, *render(pages, blocks))
    return last


def render(
    pages: Pages, blocks: Sequence[Block], drafted: Mapping[str, Any] | None = None
) -> Rendered:
    """Render blocks, given the renderings that this turn has `drafted` and not yet stored."""
    last = pages.caches.of(LastRequest)
    same = common_prefix(last.blocks, blocks)
    originals = [block.first for block in blocks[same:] if block.is_original and not block.edit]
    if same + len(originals) == len(blocks):
        pages.prefetch(originals)
        return Rendered([*last.messages[:same], *map(pages.message, originals)], {})
    renderings: dict[str, Any] = {}
    wanted = [part.ref for block in blocks[same:] for part in block.parts if part.ref]
    for known in (last.renderings, drafted or {}):
        renderings |= {ref: known[ref] for ref in wanted if ref in known}
    missing = [ref for ref in wanted if ref not in renderings]
    renderings |= fetch(pages, blocks[same:], missing)
    pages.prefetch(block.first for block in blocks[same:] if block.is_original)
    pages.prefetch_quoted(each for each in renderings.values() if isinstance(each, list))
    fresh = [_message(pages, block, renderings) for block in blocks[same:]]
    return Rendered([*last.messages[:same], *fresh], renderings)


def common_prefix(before: Sequence[Any], after: Sequence[Any]) -> int:
    """Count the leading items that are equal in both."""
    length = min(len(before), len(after))
    if before[:length] == after[:length]:
        return length
    return next((index for index in range(length) if before[index] != after[index]), length)


def _message(pages: Pages, block: Block, renderings: Mapping[str, Any]) -> Message:
    if block.kind == "attachment":
        return attachment_message(pages, message_number(block.parts[0].page) or 0)
    if block.kind in ("message", "repair", "closing"):
        stored = renderings.get(block.parts[0].ref)
        message = Message(pages.format, stored) if stored else pages.message(block.first)
        if block.parts[0].ref and not stored and message.view.role == "tool":
            # Its call was erased, and with it this rendering. The whole would not have fitted.
            message = Message(pages.format, pages.format.bare(message.view._replace(text=ERASED)))
        return message.edited(pages.format, block.edit) if block.edit else message
    pieces = []
    for part in block.parts:
        stored = renderings[part.ref] or f"[{part.page}] {ERASED}\n"
        pieces.append(stored if isinstance(stored, str) else pages.fill(stored))
    view = View("system" if block.kind == "rules" else "user", "".join(pieces))
    return Message(pages.format, pages.format.bare(view))
