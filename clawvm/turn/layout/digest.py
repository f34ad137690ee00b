"""Lays out the notes that stand for paged-out history: a range pointer, then paragraphs."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import cache
from typing import Any

from clawvm.core.layout import Block, Footprint, Part, total
from clawvm.core.pages import PageRanges, message_id, range_id
from clawvm.core.texts import to_json
from clawvm.core.transcript import RECENT_PAGES
from clawvm.notes.compose import Room, compose_notes
from clawvm.notes.extract.parts import Extract
from clawvm.notes.select.names import Surroundings
from clawvm.notes.story import STORY
from clawvm.notes.write.paragraphs import Paragraph
from clawvm.notes.write.wording import SOURCE_EXPLAINED, SOURCE_FOLLOWS
from clawvm.turn import refs
from clawvm.turn.extracts import extracts_of, read_story
from clawvm.turn.layout.block_maker import NOTHING, BlockMaker
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.slots import Slots

_MOST_PAGES = 2 * RECENT_PAGES
_NO_ROOM = Room(NOTHING, NOTHING)


class _KnownSurroundings:
    surroundings: tuple[Any, ...] = ()
    """The system text and the tools, and what was worked out from them."""


class NoteMaker:
    """Makes the blocks of kind "digest" that go between the blocks that a repack keeps."""

    def __init__(self, maker: BlockMaker, slots: Slots) -> None:
        self._slots = slots
        self.maker, self.pages, self.transcript = maker, maker.pages, maker.pages.transcript
        self._pointers: dict[tuple[int, int, bool], Block] = {}

    def pointers(self, groups: Mapping[int, list[Block]]) -> Footprint:
        """Returns what the range pointers around these blocks take."""
        return total(block.load for block in self._gaps(groups))

    def around(self, groups: Mapping[int, list[Block]], room: Room = _NO_ROOM) -> tuple[Block, ...]:
        """Returns the whole layout: these blocks, and between them notes within `room`."""
        gaps = self._gaps(groups)
        shown = self._choose(groups, gaps, room) if room.most.tokens > 0 else []
        ordered = dict(groups)
        for gap in gaps:
            parts = [part for page, part in shown if gap.first <= page <= gap.last]
            ordered[gap.first] = [
                self.maker.note("digest", gap.first, gap.last, [*gap.parts, *parts])
            ]
        return tuple(block for page in sorted(ordered) for block in ordered[page])

    def _gaps(self, groups: Mapping[int, list[Block]]) -> list[Block]:
        branch, hidden = self.transcript.branch, self.transcript.hidden_through
        gaps: list[Block] = []
        explained, covered = False, 0
        for first in [*sorted(groups), branch.last + 1]:
            gap = branch.between(covered + 1, first - 1)
            if (reset := gap.between(1, hidden)).runs:
                gaps.append(self._pointer(reset, explain=not gaps))
            if (evicted := gap.after(hidden)).runs:
                gaps.append(self._pointer(evicted, explain=not explained))
                explained = True
            covered = max((block.last for block in groups.get(first, ())), default=covered)
        return gaps

    def _pointer(self, pages: PageRanges, *, explain: bool) -> Block:
        key = pages.first, pages.last, explain
        if key not in self._pointers:
            name, markers = range_id(pages.first, pages.last), self.maker.markers
            if pages.last <= self.transcript.hidden_through:
                part = self.maker.part(
                    name, "pointer", "reset", markers.reset(name, explain=explain)
                )
            else:
                text = markers.paged_out(name, explain=explain)
                part = self.maker.part(name, "pointer", "evicted", text)
            self._pointers[key] = self.maker.note("digest", pages.first, pages.last, [part])
        return self._pointers[key]

    def _choose(
        self, groups: Mapping[int, list[Block]], gaps: list[Block], room: Room
    ) -> list[tuple[int, Part]]:
        """Lists the notes' parts in order, each with its page."""
        if not (evicted := [gap for gap in gaps if gap.first > self.transcript.hidden_through]):
            return []
        # An edit of a page that goes out whole keeps the note, which must then not tell of it.
        story = read_story(self.pages)
        story = story if story and story.pages[-1] <= evicted[-1].last else None
        extracts, resident = self._extracts(groups)
        part = cache(self._part)
        with_source = [page for page in extracts if extracts[page].passages]
        divided = [g for g in evicted if any(g.first <= page <= g.last for page in with_source)]
        dividers = [SOURCE_EXPLAINED, *[SOURCE_FOLLOWS] * len(divided)][: len(divided)]
        sizes = (Footprint(self.maker.piece_tokens(d), self.maker.piece_size(d)) for d in dividers)
        reserved = total(sizes)
        room = Room(room.usual.minus(reserved), room.most.minus(reserved))
        written = compose_notes(
            extracts,
            resident,
            self._surroundings(),
            room,
            lambda page, paragraph: self.maker.footprint_of_parts([part(page, paragraph)]),
            story,
        )
        for gap in divided:
            own = (at for at, (page, _) in enumerate(written) if gap.first <= page <= gap.last)
            if (at := next((at for at in own if written[at][1].is_source), None)) is not None:
                written[at] = written[at][0], written[at][1].after(dividers.pop(0))
        return [(page or evicted[0].first, part(page, each)) for page, each in written]

    def _extracts(
        self, groups: Mapping[int, list[Block]]
    ) -> tuple[dict[int, Extract], Container[int]]:
        """Returns the extracts that notes may draw on, and which pages the request holds."""
        transcript = self.transcript
        placed = {
            b.first: b.is_original
            for blocks in groups.values()
            for b in blocks
            if b.stands_for_pages
        }
        newest = sorted(transcript.working_set() - transcript.erased, reverse=True)
        newest = newest[:_MOST_PAGES] + [p for p in newest[_MOST_PAGES:] if p in transcript.asks]
        # The provider's own summary stands for what came before it.
        start = max(transcript.hidden_through + 1, transcript.summarised_at)
        rows = [transcript.row(page) for page in newest if page >= start]
        extracts = extracts_of(self.pages, [row for row in rows if not row.quotes], placed)
        # A page that goes out shortened may show none of its text, but its edits were made.
        for page in [page for page in extracts if not placed.get(page, True)]:
            whole = extracts[page]
            extracts[page] = Extract(whole.kind, "", call=whole.call, effects=whole.effects)
        return extracts, placed

    def _surroundings(self) -> Surroundings:
        known = self.pages.caches.of(_KnownSurroundings)
        system, tools = self._slots.system(), self._slots.tools()
        if known.surroundings[:2] != (system, tools):
            theirs = [
                t for t in tools.outgoing if self.pages.format.tool_name(t) not in OWN_TOOL_NAMES
            ]
            text = "\n".join(message.view.text for message in system)
            known.surroundings = system, tools, Surroundings.of(text, to_json(theirs))
        surroundings: Surroundings = known.surroundings[2]
        return surroundings

    def _part(self, page: int, paragraph: Paragraph) -> Part:
        story, maker = self.transcript.story, self.maker
        name = refs.story_page(story) if story and page == STORY else message_id(page)
        tokens = maker.known_tokens(name, paragraph.text)
        if not tokens and self.pages.count.adds_up:
            tokens = paragraph.tokens + maker.piece_tokens(paragraph.uncounted)
        return maker.part(name, paragraph.resolution, "utility", paragraph.text, tokens)
