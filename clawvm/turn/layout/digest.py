"""The notes that stand for paged-out history: a range pointer, then what is worth keeping."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from clawvm.core.layout import Block, Footprint, Part, total
from clawvm.core.pages import PageRanges, message_id, range_id
from clawvm.core.texts import to_json
from clawvm.core.transcript import RECENT_PAGES
from clawvm.notes.select.kept import Kept
from clawvm.notes.select.names import Names, Surroundings
from clawvm.notes.select.text import buy_text
from clawvm.notes.write import Piece, pieces
from clawvm.turn.layout.forms import NOTHING, BlockMaker
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.page_notes import notes_of
from clawvm.turn.slots import Slots

_MOST_PAGES = 2 * RECENT_PAGES
# Identifiers get a quarter of a note. A small note is mostly identifiers, since a model can ask for
# a page again but cannot know that it is guessing an id.
_NAMES_SHARE = 0.24
_NAMES_LEAST = 600
_NAMES_MOST_SHARE = 0.65


class _KnownSurroundings:
    surroundings: tuple[Any, ...] = ()
    """The system text and the tools, and what was worked out from them."""


class Digest:
    def __init__(self, forms: BlockMaker, slots: Slots) -> None:
        self._slots = slots
        self.forms, self.pages, self.transcript = forms, forms.pages, forms.pages.transcript
        self._pointers: dict[tuple[int, int, bool], Block] = {}

    def pointers(self, groups: Mapping[int, list[Block]]) -> Footprint:
        """What the range pointers around these blocks take."""
        return total(block.load for block in self._gaps(groups))

    def around(
        self, groups: Mapping[int, list[Block]], spare: Footprint = NOTHING
    ) -> tuple[Block, ...]:
        """The whole layout: these blocks, and between them notes that spend `spare`."""
        gaps = self._gaps(groups)
        kept = self._choose(groups, gaps, spare) if spare.tokens > 0 else {}
        ordered = dict(groups)
        for gap in gaps:
            parts = [
                p for page in sorted(kept) if gap.first <= page <= gap.last for p in kept[page]
            ]
            ordered[gap.first] = [
                self.forms.note("digest", gap.first, gap.last, [*gap.parts, *parts])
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
            name, markers = range_id(pages.first, pages.last), self.forms.markers
            if pages.last <= self.transcript.hidden_through:
                part = self.forms.part(
                    name, "pointer", "reset", markers.reset(name, explain=explain)
                )
            else:
                text = markers.paged_out(name, explain=explain)
                part = self.forms.part(name, "pointer", "evicted", text)
            self._pointers[key] = self.forms.note("digest", pages.first, pages.last, [part])
        return self._pointers[key]

    def _choose(
        self, groups: Mapping[int, list[Block]], gaps: list[Block], spare: Footprint
    ) -> dict[int, list[Part]]:
        if not any(gap.first > self.transcript.hidden_through for gap in gaps):
            return {}
        pages = self._candidates(groups)
        # A note's bytes are at most about eight for each of its tokens.
        tokens = min(spare.tokens, spare.size // 8)
        names = Names(pages, self._surroundings())
        for_names = max(tokens * _NAMES_SHARE, min(_NAMES_LEAST, tokens * _NAMES_MOST_SHARE))
        names.add(tokens - buy_text(pages, tokens - names.most_tokens(int(for_names))))

        # The choice went by estimates. If they were low, the least likely names make up for it,
        # and failing that the oldest pages.
        changed = [page for page in pages if page.has_text or page.names]
        expendable = sorted(changed, key=lambda page: page.notes.kind != "user")
        parts: dict[int, list[Part]] = {}
        loads: dict[int, Footprint] = {}
        while True:
            for page in changed:
                parts[page.page] = [self._part(page, piece) for piece in pieces(page)]
                loads[page.page] = self.forms.load_of_parts(parts[page.page])
            over = total(loads.values()).minus(spare)
            if max(over.tokens, over.size) <= 0 or not expendable:
                return parts
            if not (changed := names.take_back(over.tokens)):
                changed = [page := expendable.pop()]
                page.gist, page.passages, page.names = None, [], []

    def _candidates(self, groups: Mapping[int, list[Block]]) -> list[Kept]:
        """The pages that a note may draw on, and those that it need not repeat; newest first."""
        transcript = self.transcript
        placed = {
            b.first: b.is_original
            for blocks in groups.values()
            for b in blocks
            if b.stands_for_pages
        }
        newest = sorted(transcript.working_set() - transcript.erased, reverse=True)
        newest = newest[:_MOST_PAGES] + [p for p in newest[_MOST_PAGES:] if p in transcript.asks]
        rows = [transcript.row(page) for page in newest if page > transcript.hidden_through]
        rows = [row for row in rows if not row.quotes and placed.get(row.page, True)]
        notes = notes_of(self.pages, rows, placed)
        return [Kept(row.page, notes[age], age, row.page in placed) for age, row in enumerate(rows)]

    def _surroundings(self) -> Surroundings:
        cache = self.pages.caches.of(_KnownSurroundings)
        system, tools = self._slots.system(), self._slots.tools()
        if cache.surroundings[:2] != (system, tools):
            theirs = [
                t for t in tools.outgoing if self.pages.format.tool_name(t) not in OWN_TOOL_NAMES
            ]
            text = "\n".join(message.view.text for message in system)
            cache.surroundings = system, tools, Surroundings.of(text, to_json(theirs))
        surroundings: Surroundings = cache.surroundings[2]
        return surroundings

    def _part(self, page: Kept, piece: Piece) -> Part:
        name, forms = message_id(page.page), self.forms
        tokens = forms.known_tokens(name, piece.text)
        if not tokens and self.pages.count.adds_up:
            tokens = piece.tokens + forms.piece_tokens(piece.uncounted)
        return forms.part(name, piece.resolution, "utility", piece.text, tokens)
