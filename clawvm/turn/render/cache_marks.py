"""Places a request's cache marks: the caller's first, then ours if there is room."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from clawvm.core.events import MessageAdded, TurnTaken
from clawvm.core.layout import TOOLS_PAGE, Block, CacheMark
from clawvm.formats.base import MARK, Format, Json
from clawvm.formats.breakpoints import is_breakpoint
from clawvm.formats.messages import Message
from clawvm.formats.plain import plain
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots

_SHORT: Json = {"type": "ephemeral"}
_LAST_BLOCK = 2**31

Places = dict[tuple[int, int], Json]
"""By position among the request's tools, system messages and blocks; then by content block."""


class _Request(NamedTuple):
    format: Format
    turn: TurnTaken
    tools: int
    system: int
    blocks: Sequence[Block]
    row: Callable[[int], MessageAdded]
    definitions: Sequence[Json]

    def theirs(self) -> Places:
        """Place the caller's marks, within the provider's limit."""
        start, most = self.tools + self.system, self.format.most_marks
        places: Places = {}
        for page, block, value in self.turn.marks:
            if page == TOOLS_PAGE:
                places[block, _LAST_BLOCK] = value
            elif page < 0:
                places[self.tools - 1 - page, block] = value
            elif (index := self._block_of(page)) is not None:
                if self.blocks[index].kind == "message":
                    places[start + index, block] = value
                elif most:  # What stands for a page takes over its mark.
                    places.setdefault((start + index, _LAST_BLOCK), value)
        if most and len(places) > most:
            # Marks that a harness never takes off pile up. The oldest in the history go.
            kept = sorted(places, key=lambda place: (place[0] >= start, -place[0]))[:most]
            return {place: places[place] for place in kept}
        return places

    def ours(self, theirs: Places) -> Places:
        """Mark the ends of this request, of what outlasts a repack, and of the last request."""
        if not self.turn.own_marks:
            return {}
        start, room = self.tools + self.system, self.format.most_marks - len(theirs)
        rules = bool(self.blocks) and self.blocks[0].kind == "rules"
        wanted = (start + len(self.blocks) - 1, start + rules - 1, start + self.turn.keep - 1)
        taken = {position for position, _ in theirs}
        markable = dict.fromkeys(map(self._markable, wanted))
        free = [at for at in markable if at >= 0 and at not in taken][: max(0, room)]
        # A longer lifetime may not follow a shorter one.
        long = {
            at: value for (at, _), value in theirs.items() if value.get("ttl") not in (None, "5m")
        }
        return {
            (at, _LAST_BLOCK): next((long[later] for later in long if later > at), _SHORT)
            for at in free
        }

    def page_at(self, position: int) -> int | None:
        if position < self.tools + self.system:
            return TOOLS_PAGE if position < self.tools else self.tools - 1 - position
        block = self.blocks[position - self.tools - self.system]
        return block.first if block.kind == "message" else None

    def _markable(self, position: int) -> int:
        """Return the last position up to this one where the provider takes a mark."""
        while (page := self.page_at(position) or 0) > 0 and self.row(page).unmarked:
            position -= 1
        # A turn that was not shaped is rebuilt with its mark on the last tool, whatever that is.
        while self.turn.shaped and 0 <= position < self.tools:
            if not self.format.refuses_mark(self.definitions[position]):
                break
            position -= 1
        return position

    def _block_of(self, page: int) -> int | None:
        for index in reversed(range(len(self.blocks))):
            block = self.blocks[index]
            if block.stands_for_pages and block.first <= page <= block.last:
                return index
        return None


def apply_marks(
    pages: Pages, turn: TurnTaken, blocks: Sequence[Block], tools: list[Json], pieces: list[Json]
) -> None:
    """Put the turn's cache marks on its tools and pieces, in place."""
    format, row = pages.format, pages.transcript.row
    if not turn.marks and not format.most_marks:
        return
    request = _Request(format, turn, len(tools), len(pieces) - len(blocks), blocks, row, tools)
    theirs = request.theirs()
    for (position, block), value in (theirs | request.ours(theirs)).items():
        if position < len(tools):
            tools[position][MARK] = plain(value)
        else:
            format.mark(pieces[position - len(tools)], block, plain(value))


def restore_breakpoints(format: Format, messages: Sequence[Message], pieces: list[Json]) -> None:
    """Put back OpenAI's marks for a turn that recorded none, and sent them with their messages."""
    for message, piece in zip(messages, pieces, strict=True):
        for block, value in message.marks:
            if is_breakpoint(value):
                format.mark(piece, block, value)


def without_echoes(pages: Pages, slots: Slots, marks: list[CacheMark]) -> list[CacheMark]:
    """Drop the marks of ours that a harness kept from the last request and sent back."""
    last = pages.stored.turn
    if not marks or not last or not pages.format.most_marks:
        return marks
    tools = slots.tools(last.tools).outgoing
    sizes = len(tools), len(slots.system(last.system))
    request = _Request(pages.format, last, *sizes, pages.stored.blocks, pages.stored.row, tools)
    ours = [(request.page_at(at), v) for (at, _), v in request.ours(request.theirs()).items()]
    return [m for m in marks if m in last.marks or (m.page, m.value) not in ours]
