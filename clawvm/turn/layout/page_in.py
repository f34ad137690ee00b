"""Brings back what bears on a new request or a failure, from paged-out pages or other sessions.

Passages go at the request's tail, so the cached prefix holds, and stay until the next repack.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from clawvm.core.layout import Block, Footprint, Part, footprint_of
from clawvm.core.pages import message_number
from clawvm.core.spans import Span
from clawvm.text.labels import NEWLINE, Safe, label
from clawvm.turn.extracts import is_quotable
from clawvm.turn.layout.block_maker import NOTE_FOOTPRINT
from clawvm.turn.layout.demand import Demand, find_demand
from clawvm.turn.layout.extend import place_at_tail
from clawvm.turn.layout.outdated import still_true
from clawvm.turn.layout.relevance import Matches, Relevance, Relevant, is_worth_a_search, relevant
from clawvm.turn.layout.space import Space
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote, fill
from clawvm.turn.render.blocks import render

Find = Callable[[Pages, Demand, bool], Matches]
"""Gives the matches in other sessions, and if asked in this one. It may end the decision."""

_ROOM_SHARE = 0.125
# In a small window an eighth holds too few of the remarks that may answer a question.
_ROOM_SHARE_WITH_REMARKS = 0.45
_ROOM_SHARE_IF_FREE = 0.7
_LABEL_TOKENS, _DATE_TOKENS = 8, 14
_LEAST_NEW_SHARE = 0.25
_GAP = label("[...]\n")


class PageIn:
    """The page-in by demand of one layout."""

    def __init__(self, space: Space, find: Find) -> None:
        self._space, self._find = space, find
        self._maker, self._pages = space.maker, space.maker.pages
        self._remembers = self._pages.settings.group(self._pages.transcript) is not None
        self._found: dict[bool, Relevance] = {}

    @cached_property
    def _demand(self) -> Demand | None:
        # A request that goes as it came leaves nothing out, but other sessions may bear on it.
        is_whole = self._pages.settings.only_as_given and not self._remembers
        demand = None if is_whole else find_demand(self._pages)
        return demand if demand and is_worth_a_search(demand) else None

    def extended(self, blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        """Add passages to an extended layout, whether or not they fit."""
        transcript = self._pages.transcript
        demand = self._demand if self._remembers or leaves_out(blocks) else None
        if not demand or (demand.page <= transcript.laid_out_through and not transcript.branched):
            return blocks
        free = self._space.for_blocks.minus(footprint_of(blocks))
        return self._added(demand, blocks, self._space.room, free.tokens)

    def room_wanted(self, reason: str) -> int:
        """Return the tokens that a repack's note must give up, as what it frees is too little.

        It searches before a repack that will leave something out, so that it is not made twice.
        """
        leaves = reason == "overflow" or leaves_out(self._pages.transcript.blocks)
        if not (demand := self._demand if leaves else None):
            return 0
        found = self._relevance(demand, in_history=True)
        wanted = sum(
            self._pages.count(each.text) + _LABEL_TOKENS + _DATE_TOKENS * bool(each.said)
            for each in found.passages
            if each.is_remark
        )
        most = min(wanted, self._most_tokens(demand, found))
        return max(0, most - int(self._space.room.tokens * _ROOM_SHARE))

    def repacked(self, blocks: tuple[Block, ...], free: Footprint) -> tuple[Block, ...]:
        """Add the passages that fit in what a repack has left free."""
        demand = self._demand if self._remembers or leaves_out(blocks) else None
        return self._added(demand, blocks, free, free.tokens) if demand else blocks

    def _added(
        self, demand: Demand, blocks: tuple[Block, ...], most: Footprint, free: int
    ) -> tuple[Block, ...]:
        at = place_at_tail(self._pages.transcript, blocks)
        if at and blocks[at - 1].kind == "passages":
            return blocks  # The request is asked again, and has its passages.
        found = self._relevance(demand, in_history=leaves_out(blocks))
        if not (wanted := self._missing(blocks, found.passages)):
            return blocks
        tokens = self._most_tokens(demand, found)
        if found.if_free > found.tokens:
            room = int(self._space.room.tokens * _ROOM_SHARE_IF_FREE)
            tokens = max(tokens, min(found.if_free, room, free))
        most = most._replace(tokens=min(most.tokens, tokens))
        besides_remarks = min(found.besides_remarks, int(self._space.room.tokens * _ROOM_SHARE))
        block = self._block(demand, wanted, most, besides_remarks)
        return (*blocks[:at], block, *blocks[at:]) if block else blocks

    def _relevance(self, demand: Demand, *, in_history: bool) -> Relevance:
        if in_history not in self._found:
            matches = self._find(self._pages, demand, in_history)
            self._found[in_history] = relevant(self._pages, demand, matches)
        return self._found[in_history]

    def _most_tokens(self, demand: Demand, found: Relevance) -> int:
        share = _ROOM_SHARE_WITH_REMARKS if demand.kind == "question" else _ROOM_SHARE
        return min(found.tokens, int(self._space.room.tokens * share))

    def _missing(
        self, blocks: Sequence[Block], passages: Sequence[Relevant]
    ) -> list[tuple[Relevant, Safe]]:
        """Keep the passages that hold today and that the request lacks, each with its label."""
        whole = {block.first for block in blocks if block.is_original}
        if not (passages := [each for each in passages if each.span.message not in whole]):
            return []
        messages = render(self._pages, blocks, self._maker.drafted).messages
        shown = "\n".join(readable(message.view) for message in messages)
        passages = [each for each in passages if _adds_to(shown, each)]
        checked = {p.span: p.text for p in passages if not (p.is_speech or p.said)}
        doubts = still_true(self._pages, checked)
        return [
            (each, _label(each, doubts.get(each.span, "")))
            for each in passages
            if each.span in doubts or each.span not in checked
        ]

    def _block(
        self,
        demand: Demand,
        wanted: Sequence[tuple[Relevant, Safe]],
        most: Footprint,
        besides_remarks: int,
    ) -> Block | None:
        """Make a block of the best passages that fit, in the order in which they were said."""
        maker, remembered = self._maker, any(passage.said for passage, _ in wanted)
        text = maker.markers.passages(failure=demand.kind == "failure", remembered=remembered)
        heading = maker.part("passages", "pointer", "demand", text)
        frame = NOTE_FOOTPRINT.plus(maker.footprint_of_parts([heading]))
        left, besides_remarks = most.minus(frame), besides_remarks - frame.tokens
        chosen: dict[Safe, list[Relevant]] = {}
        parts: dict[Safe, Part] = {}
        taken = ""
        for passage, opening in wanted:
            if not _adds_to(taken, passage):
                continue
            more = [*chosen.get(opening, ()), passage]
            part = self._part(opening, more)
            replaced = maker.footprint_of_parts([parts[opening]] if opening in parts else [])
            added = maker.footprint_of_parts([part]).minus(replaced)
            if added.within(left) and (passage.is_remark or added.tokens <= besides_remarks):
                chosen[opening], parts[opening], taken = more, part, f"{taken}\n{passage.text}"
                left = left.minus(added)
                besides_remarks -= 0 if passage.is_remark else added.tokens
        if not (order := sorted(parts, key=lambda each: _place(chosen[each][0]))):
            return None
        return maker.note("passages", 0, 0, [heading, *(parts[each] for each in order)])

    def _part(self, opening: Safe, passages: Sequence[Relevant]) -> Part:
        """Quote stretches of one page under their label, and mark what lies around them."""
        first, said, pages = passages[0].span, passages[0].said, self._pages
        text = readable(said.view) if said else pages.text_of(first) or ""
        template: list[Safe | Quote] = [opening]
        end = 0
        for span in _joined([each.span for each in passages], text):
            template += [_GAP] if text[end : span.start].strip() else []
            template += [Quote.of(span, text), NEWLINE]
            end = span.end
        template += [_GAP] if text[end:].strip() else []
        # It copies from another session, so that no turn has to read that one again, and like a
        # note from a very large page, so that a new process need not read it all.
        page = first.message or 0
        row = pages.transcript.rows.get(page) or pages.stored.rows.get(page)
        stored = None if said or (row and not is_quotable(row)) else template
        filled = fill(template, lambda _: text)
        return self._maker.part(first.name, "compressed", "demand", filled, template=stored)


def _label(passage: Relevant, doubt: str) -> Safe:
    about = passage.title
    if passage.said:
        about += f", {passage.said.date}"
        doubt = "" if passage.is_speech else "may be out of date"
    return label("[{} {}{}]\n", passage.span.name, about, doubt and f"; {doubt}")


def _place(passage: Relevant) -> tuple[bool, float, str, int, int]:
    """Order passages by time, with those of other sessions first."""
    span, said = passage.span, passage.said
    return (
        not said,
        said.at if said else 0,
        span.session,
        message_number(span.page) or 0,
        span.start,
    )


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
