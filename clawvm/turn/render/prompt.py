"""Builds the request that the caller gets: its own copy of the messages, tools and cache marks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from clawvm.core.events import Rejection, TurnTaken
from clawvm.core.faults import Fault
from clawvm.core.layout import Block, Footprint
from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.formats.messages import Message
from clawvm.search.index import Meaning
from clawvm.turn.pages import Pages
from clawvm.turn.render.cache_marks import apply_marks, restore_breakpoints
from clawvm.turn.render.shape import shaped
from clawvm.turn.slots import Slots


@dataclass(frozen=True, kw_only=True, slots=True)
class Prompt:
    """One request, as plain JSON data that you may keep or change."""

    messages: list[Any]
    tools: list[Any]
    system: Any = None
    """The system text, if the format sends it apart."""
    format: str = "openai"
    turn: int
    """The turn's number, from 1."""
    tokens: int
    """The request's size, which is never above the budget."""
    cached_tokens: int
    """How many opening tokens are the same as in the request before."""
    repack: str | None = None
    """Why the request was laid out anew, if it was."""
    cache_break: str | None = None
    """Why it does not extend the request before, if it does not."""
    faults: tuple[Fault, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    """The writes refused since the turn before."""
    meaning: Meaning = field(default="off", compare=False)
    """As in `Recall`, but always "off" from `prompt_at`."""

    @property
    def request(self) -> dict[str, Any]:
        """Keyword arguments for the provider's SDK."""
        # Providers refuse an empty list of tools.
        format = get_format(self.format)
        optional = {format.system_key: self.system, "tools": self.tools}
        return {format.messages_key: self.messages} | {k: v for k, v in optional.items() if v}


def make_prompt(
    pages: Pages, slots: Slots, turn: TurnTaken, blocks: Sequence[Block], body: Sequence[Message]
) -> Prompt:
    """Copy a turn's rendered messages into a request in the session's format."""
    pieces: list[Json] = [message.copy() for message in (*slots.system(turn.system), *body)]
    tools = slots.tools_to_send(turn.tools).copy()
    apply_marks(pages, turn, blocks, tools, pieces)
    if turn.trailer and (trailer := slots.trailer(turn.trailer)):
        # After the marks, as the next request will not repeat it.
        pieces.insert(len(pieces) - turn.trailer_before, trailer.copy())
        at = len(blocks) - turn.trailer_before
        blocks = (*blocks[:at], Block("message", 0, 0, Footprint(), ()), *blocks[at:])
        body = (*body[:at], trailer, *body[at:])
    if turn.shaped:
        pieces = shaped(pages.format, blocks, body, pieces)
    else:
        restore_breakpoints(pages.format, (*slots.system(turn.system), *body), pieces)
    system, messages = pages.format.request(pieces)
    if turn.summary_first:
        messages = pages.format.with_summary_first(messages)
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
