"""From a layout to the messages of a request. Every replica gets the same bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clawvm.core.events import Rejection, TurnTaken
from clawvm.core.faults import Fault
from clawvm.core.layout import Block
from clawvm.core.pages import ERASED, message_number
from clawvm.formats import get_format
from clawvm.formats.base import Json, View
from clawvm.formats.messages import Message
from clawvm.turn.layout.forms import attachment_message
from clawvm.turn.pages import Pages
from clawvm.turn.render.cache_marks import apply_marks
from clawvm.turn.render.renderings import fetch
from clawvm.turn.slots import Slots


@dataclass(frozen=True, kw_only=True, slots=True)
class Prompt:
    """One request, as plain JSON data that is the caller's to keep or change."""

    messages: list[Any]
    tools: list[Any]
    system: Any = None
    """The system text, for a format that sends it apart from the messages."""
    format: str = "openai"
    turn: int
    """Counts from 1."""
    tokens: int
    """The size of the whole request under the client's counter; never above the budget."""
    cached_tokens: int
    """How many of those open the request exactly as they opened the one before."""
    repack: str | None = None
    """Why the layout was made anew this turn, if it was."""
    cache_break: str | None = None
    """Why this request does not begin with all of the one before, if it does not."""
    faults: tuple[Fault, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    """Writes from this session that were refused since the turn before."""

    @property
    def request(self) -> dict[str, Any]:
        """Keyword arguments for the provider's SDK."""
        # Providers refuse an empty list of tools.
        format = get_format(self.format)
        optional = {format.system_key: self.system, "tools": self.tools}
        return {format.messages_key: self.messages} | {k: v for k, v in optional.items() if v}


def render(
    pages: Pages, blocks: Sequence[Block], drafted: Mapping[str, Any] | None = None
) -> tuple[list[Message], dict[str, Any]]:
    """One message for each block, and the renderings that had to be read for them."""
    cache = pages.cache
    same = common_prefix(cache.blocks, blocks)
    if all(block.is_original and not block.edit for block in blocks[same:]):
        pages.prefetch(block.first for block in blocks[same:])
        return [*cache.rendered[:same], *(pages.message(b.first) for b in blocks[same:])], {}
    renderings: dict[str, Any] = {}
    wanted = [part.ref for block in blocks[same:] for part in block.parts if part.ref]
    for known in (cache.renderings, drafted or {}):
        renderings |= {ref: known[ref] for ref in wanted if ref in known}
    missing = [ref for ref in wanted if ref not in renderings]
    renderings |= fetch(pages, blocks[same:], missing)
    pages.prefetch(block.first for block in blocks[same:] if block.is_original)
    pages.prefetch_quoted(each for each in renderings.values() if isinstance(each, list))
    fresh = [_message(pages, block, renderings) for block in blocks[same:]]
    return [*cache.rendered[:same], *fresh], renderings


def common_prefix(before: Sequence[Any], after: Sequence[Any]) -> int:
    length = min(len(before), len(after))
    if before[:length] == after[:length]:
        return length
    return next((index for index in range(length) if before[index] != after[index]), length)


def make_prompt(
    pages: Pages, slots: Slots, turn: TurnTaken, blocks: Sequence[Block], body: Sequence[Message]
) -> Prompt:
    pieces: list[Json] = [message.copy() for message in (*slots.system(turn.system), *body)]
    tools = slots.tools_to_send(turn.tools).copy()
    apply_marks(pages.format, turn, blocks, tools, pieces)
    system, messages = pages.format.request(pieces)
    return Prompt(
        messages=messages,
        tools=tools,
        system=system,
        format=pages.format.name,
        turn=turn.turn,
        tokens=turn.tokens,
        cached_tokens=turn.cached,
        repack=turn.repack,
        cache_break=turn.cache_break,
        faults=turn.faults,
        rejected=turn.rejected,
    )


def _message(pages: Pages, block: Block, renderings: Mapping[str, Any]) -> Message:
    if block.kind == "attachment":
        return attachment_message(pages, message_number(block.parts[0].page) or 0)
    if block.kind in ("message", "repair", "closing"):
        stored = renderings.get(block.parts[0].ref)
        message = Message(pages.format, stored) if stored else pages.message(block.first)
        if block.parts[0].ref and not stored and message.view.role == "tool":
            # Its call was erased, and with it this smaller form. The whole would not have fitted.
            message = Message(pages.format, pages.format.bare(message.view._replace(text=ERASED)))
        return message.edited(pages.format, block.edit) if block.edit else message
    pieces = []
    for part in block.parts:
        stored = renderings[part.ref] or f"[{part.page}] {ERASED}\n"
        pieces.append(stored if isinstance(stored, str) else pages.fill(stored))
    view = View("system" if block.kind == "rules" else "user", "".join(pieces))
    return Message(pages.format, pages.format.bare(view))
