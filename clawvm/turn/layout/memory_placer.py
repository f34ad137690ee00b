"""Chooses a request's memory pages: rules after the system text, the rest as labelled data."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from clawvm.core.layout import Block, BlockKind, Footprint, Part, Reason, total
from clawvm.core.memory import MemoryRow, MemoryTable
from clawvm.core.planner import Candidate, Option, plan
from clawvm.core.spans import split_name
from clawvm.core.texts import decode_text
from clawvm.memory.contents import as_text
from clawvm.text.labels import Safe, spelled
from clawvm.turn import refs
from clawvm.turn.layout.block_maker import NOTE_FOOTPRINT, BlockMaker
from clawvm.turn.layout.memory_relevance import FindPages, weigh_pages
from clawvm.turn.layout.memory_renderings import MemoryPage, MemoryRendering, memory_pages
from clawvm.turn.quotes import quotes_in
from clawvm.turn.tagged import read_quoting

_WORTH = {"pointer": 0.1, "structured": 0.6, "compressed": 0.7, "full": 1.0}
_BASE_UTILITY = {"plan": 50.0, "preference": 1.0, "evidence": 0.3, "conversation": 0.2}
_HARD_UTILITY = 100.0
_CHANGED_UTILITY = 8.0
_RELEVANCE_UTILITY = 10.0
_LEAST_RELEVANCE = 0.1
_RECENCY_DECAY = 0.98


class _Offer(NamedTuple):
    page: MemoryPage
    renderings: Sequence[MemoryRendering | None]
    """From the floor up; None leaves the page out."""
    utility: float
    reason: Reason


class MemoryPlacer:
    """A chooser of the memory pages in one request, and of their resolutions."""

    def __init__(self, maker: BlockMaker, find: FindPages) -> None:
        self._maker, self._pages, self._find = maker, maker.pages, find
        self._scopes = self._pages.memory
        self._pinned = [
            page
            for scope, contents in reversed(self._scopes.items())
            if contents.table.pinned
            for page in memory_pages(scope, contents, list(contents.table.pinned))
        ]
        last = self._pages.transcript.turn
        self._seen = last.seen if last else {}

    def floors(self) -> dict[str, Footprint]:
        """Return the least that each hard-pinned page takes, and what their headings take."""
        floors = {page.name: self._footprint(page, page.renderings[0]) for page in self._pinned}
        if self._pinned:
            headings = map(self._heading_footprint, {_kind(page) for page in self._pinned})
            floors["memory labels"] = total(headings)
        return floors

    def erased(self) -> bool:
        """Tell whether the last request may show something that has been erased since."""
        if self._seen == self._pages.seen:
            return False
        tables = {scope: contents.table for scope, contents in self._scopes.items()}
        since = [(table, self._seen.get(scope, 0)) for scope, table in tables.items()]
        if not any(table.erased_at > seen or table.changed_at < seen for table, seen in since):
            return False
        transcript = self._pages.transcript
        for block in transcript.blocks:
            if block.is_original and transcript.row(block.first).quotes:
                return True
            for part in block.parts:
                scope, page = split_name(part.page)
                row = tables[scope].rows.get(page) if part.revision else None
                if part.revision and not (row and row.version_of(part.revision)):
                    return True
        return False

    def repacked(self, allowance: int) -> tuple[Block | None, Block | None]:
        """Make the rules and memory blocks, spending `allowance` tokens above their floors."""
        offers = [_Offer(page, page.renderings, _HARD_UTILITY, "pinned") for page in self._pinned]
        chosen = self._choose(offers + self._optional({}, everything=True), allowance)
        rules = [part for page, part in chosen if page.is_rule]
        others = [part for page, part in chosen if not page.is_rule]
        return self._block("rules", rules), self._block("memory", others)

    def rules(self, current: Block | None) -> Block | None:
        """Return the current block if no rule has changed, or else one with every rule whole."""
        if self._seen == self._pages.seen and self._pages.transcript.turn:
            return current
        rules = [page for page in self._pinned if page.is_rule]
        shown = [(part.page, part.revision) for part in current.parts[1:]] if current else []
        if shown == [(page.name, page.revision.ref) for page in rules]:
            return current
        return self._block(
            "rules", [self._part(page, page.renderings[-1], "pinned") for page in rules]
        )

    def tail_blocks(self, kept: Sequence[Block], allowance: int) -> list[Block]:
        """Return the memory blocks that the tail needs after the `kept` blocks.

        That is what was cut off with the rest of the last layout, as it was, and then changed pages
        and those that the new ask bears on.
        """
        transcript = self._pages.transcript
        if not self._pages.seen and not self._seen:
            return []
        blocks = [block for block in transcript.blocks[len(kept) :] if block.kind == "memory"]
        up_to_date = transcript.turn is not None and self._seen == self._pages.seen
        if up_to_date and transcript.ask <= transcript.laid_out_through:
            return blocks
        shown = _shown(transcript.blocks)
        offers, notices = ([], []) if up_to_date else self._updates(self._read_back() | shown)
        due = {offer.page.name for offer in offers}
        optional = self._optional(shown, everything=not transcript.turn)
        offers += [offer for offer in optional if offer.page.name not in due]
        new = self._block("memory", notices + [part for _, part in self._choose(offers, allowance)])
        return [*blocks, new] if new else blocks

    def _read_back(self) -> dict[str, Part]:
        """Find the pages that `memory_read` brought in and that have just been rewritten."""
        pages, transcript = self._pages, self._pages.transcript
        if not transcript.turn:
            return {}
        rewritten = {
            f"{scope}:{page}"
            for scope, contents in self._scopes.items()
            for page in _rewritten_since(contents.table, self._seen.get(scope, 0))
        }
        if not rewritten:
            return {}
        held = [
            b.first for b in transcript.blocks if b.is_original and b.first in transcript.branch
        ]
        held += transcript.visible.after(transcript.laid_out_through)
        results = [refs.original(page) for page in held if transcript.row(page).quotes]
        added = pages.draft.texts
        pages.draft.require(ref for ref in results if ref not in added)
        originals = [decode_text(added[r]) if r in added else pages.draft.text(r) for r in results]
        return {
            quote.name: Part(quote.name, "pointer", "page_in", 0, revision=quote.revision)
            for quoting in filter(None, map(read_quoting, reversed(originals)))
            for quote in quotes_in(quoting.template)
            if quote.name in rewritten
        }

    def _updates(self, shown: dict[str, Part]) -> tuple[list[_Offer], list[Part]]:
        """Return offers for pages that are missing or outdated, and notices for the outdated."""
        due = {page.name: page for page in self._pinned if not page.is_rule}
        due = {
            n: p for n, p in due.items() if n not in shown or shown[n].revision != p.revision.ref
        }
        notices, markers = [], self._maker.markers
        for name, part in shown.items():
            scope, id_ = split_name(name)
            row = self._scopes[scope].table.live(id_)
            if row and row.head.ref == part.revision:
                continue
            text = markers.withdrawn(spelled(name))
            if row:
                (current,) = memory_pages(scope, self._scopes[scope], [id_])
                if not current.is_rule:
                    due[name] = current
                    if _only_appended(row, row.version_of(part.revision)):
                        continue
                text = markers.replaced(spelled(name), row.version)
            if part.revision:
                notices.append(self._maker.part(name, "pointer", "changed", text))
        offers = []
        for name, page in due.items():
            utility = _HARD_UTILITY if page.hard else 2 * _CHANGED_UTILITY
            offers.append(
                _Offer(page, self._update_renderings(page, shown.get(name)), utility, "changed")
            )
        return offers, notices

    def _update_renderings(self, page: MemoryPage, shown: Part | None) -> Sequence[MemoryRendering]:
        contents = self._scopes[page.scope]
        row = contents.table.rows[page.id]
        before = row.version_of(shown.revision) if shown and shown.resolution == "full" else 0
        if not _only_appended(row, before) or page.text is None or page.hard:
            return page.renderings
        length = len(as_text(contents.get(page.id, before) or ""))
        return [page.renderings[0], page.added_since(before, length)]

    def _optional(self, shown: dict[str, Part], *, everything: bool) -> list[_Offer]:
        """Offer the weighed pages that the request lacks: all, or only the changed and relevant."""
        transcript, offers = self._pages.transcript, []
        if not self._pages.seen:
            return []
        searches = everything or transcript.branched or transcript.ask > transcript.laid_out_through
        weighed = weigh_pages(self._pages, self._find if searches else None, fills_room=everything)
        # What changed during the session keeps its claim through a repack. Not in the shared scope,
        # where other people's writes would crowd out the user's own pages for good.
        last = _shown(self._pages.transcript.blocks) if everything else {}
        claims = {name for name, part in last.items() if part.reason == "changed"}
        for page, age, relevance in weighed:
            part = shown.get(page.name)
            if (
                part
                and part.revision
                and (part.resolution != "pointer" or part.revision != page.revision.ref)
            ):
                continue
            seen = self._seen.get(page.scope, 0)
            changed = bool(self._pages.transcript.turn) and page.revision.seq > seen
            changed = changed or (page.name in claims and page.scope != "shared")
            if everything or changed or relevance >= _LEAST_RELEVANCE:
                utility = _BASE_UTILITY[page.revision.type] * _RECENCY_DECAY**age
                utility += _RELEVANCE_UTILITY * relevance + _CHANGED_UTILITY * changed
                renderings = [None, *page.renderings[bool(part and part.revision) :]]
                offers.append(
                    _Offer(page, renderings, utility, "changed" if changed else "utility")
                )
        return offers

    def _choose(self, offers: Sequence[_Offer], allowance: int) -> list[tuple[MemoryPage, Part]]:
        if not offers:
            return []
        if all(offer.page.is_rule or offer.renderings[0] is None for offer in offers):
            allowance -= self._heading_footprint("memory").tokens  # No floor has paid for it.
        candidates = [
            Candidate(
                page.name, [self._option(page, rendering, utility) for rendering in renderings]
            )
            for page, renderings, utility, _ in offers
        ]
        floors = sum(options[0].tokens for _, options in candidates)
        levels = plan(candidates, floors + max(0, allowance))
        return [
            (offer.page, self._part(offer.page, rendering, offer.reason))
            for offer, level in zip(offers, levels, strict=True)
            if (rendering := offer.renderings[level])
        ]

    def _option(
        self, page: MemoryPage, rendering: MemoryRendering | None, utility: float
    ) -> Option:
        if rendering is None:
            return Option("pointer", 0, 0.0)
        return Option(
            rendering.resolution,
            self._tokens(page, rendering),
            utility * _WORTH[rendering.resolution],
        )

    def _tokens(self, page: MemoryPage, rendering: MemoryRendering) -> int:
        if rendering.text not in page.tokens:
            page.tokens[rendering.text] = self._maker.piece_tokens(rendering.text)
        return page.tokens[rendering.text]

    def _footprint(self, page: MemoryPage, rendering: MemoryRendering) -> Footprint:
        return Footprint(self._tokens(page, rendering), self._maker.piece_size(rendering.text))

    def _part(self, page: MemoryPage, rendering: MemoryRendering, reason: Reason) -> Part:
        tokens = self._tokens(page, rendering)
        part = self._maker.part(
            page.name, rendering.resolution, reason, rendering.text, tokens, rendering.template
        )
        return part._replace(revision=page.revision.ref)

    def _heading(self, kind: BlockKind) -> Safe:
        return self._maker.markers.rules() if kind == "rules" else self._maker.markers.memory()

    def _heading_footprint(self, kind: BlockKind) -> Footprint:
        text, maker = self._heading(kind), self._maker
        return NOTE_FOOTPRINT.plus(Footprint(maker.piece_tokens(text), maker.piece_size(text)))

    def _block(self, kind: BlockKind, parts: list[Part]) -> Block | None:
        if not parts:
            return None
        heading = self._maker.part(kind, "pointer", "pinned", self._heading(kind))
        return self._maker.note(kind, 0, 0, [heading, *parts])


def _shown(blocks: Sequence[Block]) -> dict[str, Part]:
    """Return the last that these blocks say of each memory page."""
    return {p.page: p for block in blocks if block.kind == "memory" for p in block.parts[1:]}


def _only_appended(row: MemoryRow, version: int) -> bool:
    """Tell whether the page still opens with all that this version said."""
    later = row.revisions[version:]
    return version > 0 and all(each.op == "append" and not each.base for each in later)


def _rewritten_since(table: MemoryTable, seq: int) -> Iterator[str]:
    """Yield the pages that later commits did more to than make or append to."""
    latest_first = ((page, row) for page, row in reversed(table.rows.items()) if row.revisions)
    for page, row in takewhile(lambda item: item[1].head.seq > seq, latest_first):
        version = bisect_right(row.revisions, seq, key=attrgetter("seq"))
        if not _only_appended(row, max(version, 1)):
            yield page


def _kind(page: MemoryPage) -> BlockKind:
    return "rules" if page.is_rule else "memory"
