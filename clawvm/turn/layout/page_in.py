"""Brings back the paged-out passages that bear on a new request or on a failure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from clawvm.core.layout import Block, Footprint, Part
from clawvm.core.spans import Span
from clawvm.search.index import RankedPassage
from clawvm.text.labels import NEWLINE, Safe, label
from clawvm.turn.extracts import is_quotable
from clawvm.turn.layout.block_maker import NOTE_FOOTPRINT
from clawvm.turn.layout.demand import Demand, find_demand
from clawvm.turn.layout.extend import place_at_tail
from clawvm.turn.layout.outdated import still_true
from clawvm.turn.layout.relevance import Relevant, is_worth_a_search, relevant
from clawvm.turn.layout.space import Space
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote
from clawvm.turn.render.blocks import render

Find = Callable[[Pages, str], Sequence[RankedPassage]]
"""Gives the passages that match a query, best first. It may end the decision to search for them."""

_ROOM_SHARE = 0.125
_LEAST_NEW_SHARE = 0.25
_GAP = label("[...]\n")


class PageIn:
    """The page-in by demand of one layout."""

    def __init__(self, space: Space, find: Find) -> None:
        self._space, self._find = space, find
        self._maker, self._pages = space.maker, space.maker.pages

    @cached_property
    def _demand(self) -> Demand | None:
        demand = None if self._pages.settings.only_as_given else find_demand(self._pages)
        return demand if demand and is_worth_a_search(demand) else None

    def extended(self, blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        """Add passages to an extended layout, whether or not they fit."""
        demand, transcript = self._demand if leaves_out(blocks) else None, self._pages.transcript
        if not demand or (demand.page <= transcript.laid_out_through and not transcript.branched):
            return blocks
        return self._added(demand, blocks, self._space.room)

    def search_ahead(self, reason: str) -> None:
        """Search before a repack that will leave something out, so that it is not made twice."""
        if self._demand and (reason == "overflow" or leaves_out(self._pages.transcript.blocks)):
            self._find(self._pages, self._demand.query)

    def repacked(self, blocks: tuple[Block, ...], free: Footprint) -> tuple[Block, ...]:
        """Add the passages that fit in what a repack has left free."""
        demand = self._demand if leaves_out(blocks) else None
        return self._added(demand, blocks, free) if demand else blocks

    def _added(
        self, demand: Demand, blocks: tuple[Block, ...], most: Footprint
    ) -> tuple[Block, ...]:
        at = place_at_tail(self._pages.transcript, blocks)
        if at and blocks[at - 1].kind == "passages":
            return blocks  # The request is asked again, and has its passages.
        passages, bound = relevant(self._pages, demand, self._find(self._pages, demand.query))
        tokens = min(bound, most.tokens, int(self._space.room.tokens * _ROOM_SHARE))
        wanted = self._missing(blocks, passages)
        block = self._block(demand, wanted, most._replace(tokens=tokens)) if wanted else None
        return (*blocks[:at], block, *blocks[at:]) if block else blocks

    def _missing(
        self, blocks: Sequence[Block], passages: Sequence[Relevant]
    ) -> list[tuple[Relevant, str]]:
        """Keep the passages that hold today and that the request lacks, each with its remark."""
        whole = {block.first for block in blocks if block.is_original}
        if not (passages := [each for each in passages if each.span.message not in whole]):
            return []
        messages = render(self._pages, blocks, self._maker.drafted).messages
        shown = "\n".join(readable(message.view) for message in messages)
        passages = [each for each in passages if _adds_to(shown, each)]
        remarks = still_true(self._pages, {p.span: p.text for p in passages if not p.is_speech})
        return [(p, remarks.get(p.span, "")) for p in passages if p.is_speech or p.span in remarks]

    def _block(
        self, demand: Demand, wanted: Sequence[tuple[Relevant, str]], most: Footprint
    ) -> Block | None:
        """Make a block of the best passages that fit, in the order of the conversation."""
        maker = self._maker
        text = maker.markers.passages(failure=demand.kind == "failure")
        heading = maker.part("passages", "pointer", "demand", text)
        left = most.minus(NOTE_FOOTPRINT).minus(maker.footprint_of_parts([heading]))
        spans: dict[Safe, list[Span]] = {}
        parts: dict[Safe, Part] = {}
        taken = ""
        for passage, remark in wanted:
            if not _adds_to(taken, passage):
                continue
            opening = label(
                "[{} {}{}]\n", passage.span.name, passage.title, remark and f"; {remark}"
            )
            more = [*spans.get(opening, ()), passage.span]
            grown = parts | {opening: self._part(opening, more)}
            if maker.footprint_of_parts(list(grown.values())).within(left):
                spans[opening], parts, taken = more, grown, f"{taken}\n{passage.text}"
        order = sorted(parts, key=lambda each: (spans[each][0].message, spans[each][0].start))
        if not order:
            return None
        return maker.note("passages", 0, 0, [heading, *(parts[each] for each in order)])

    def _part(self, opening: Safe, spans: Sequence[Span]) -> Part:
        """Quote stretches of one page under their label, and mark what lies around them."""
        text = self._pages.text_of(spans[0]) or ""
        template: list[Safe | Quote] = [opening]
        end = 0
        for span in _joined(spans, text):
            template += [_GAP] if text[end : span.start].strip() else []
            template += [Quote.of(span, text), NEWLINE]
            end = span.end
        template += [_GAP] if text[end:].strip() else []
        filled = Safe(self._pages.fill(template))
        # Like a note, it copies from a very large page, so that a new process need not read it all.
        page, pages = spans[0].message or 0, self._pages
        row = pages.transcript.rows.get(page) or pages.stored.rows.get(page)
        stored = None if row and not is_quotable(row) else template
        return self._maker.part(spans[0].name, "compressed", "demand", filled, template=stored)


def leaves_out(blocks: Sequence[Block]) -> bool:
    """Tell whether a layout has a page that is paged out or shortened."""
    return any(block.parts[0].reason in ("evicted", "oversize") for block in blocks)


def _adds_to(shown: str, passage: Relevant) -> bool:
    """Tell whether a passage's key line, or enough of its others, are not yet shown."""
    lines = [line.strip() for line in passage.text.split("\n")]
    new = sum(len(line) for line in lines if line not in shown)
    return passage.key_line not in shown or new > _LEAST_NEW_SHARE * sum(map(len, lines))


def _joined(spans: Sequence[Span], text: str) -> Iterator[Span]:
    """Yield stretches of a text in order, with those that overlap or touch made one."""
    run, *rest = sorted(spans)
    for span in rest:
        if text[run.end : span.start].strip():
            yield run
            run = span
        else:
            run = run.at(run.start, max(run.end, span.end))
    yield run
