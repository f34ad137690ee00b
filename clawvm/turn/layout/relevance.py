"""Decides which of a search's matches bear on a demand, and makes passages of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clawvm.core.pages import PageRanges, message_id, message_number
from clawvm.core.spans import Span
from clawvm.formats.base import Call, View
from clawvm.formats.plain import valid_text
from clawvm.harnesses import call_facts
from clawvm.search.index import RankedPassage
from clawvm.text.labels import call_title
from clawvm.text.lines import spell_call
from clawvm.text.passages import whole_lines
from clawvm.text.words import phrases, stems
from clawvm.turn.layout.demand import Demand, DemandKind, is_failure
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages, readable
from clawvm.turn.said import Said

_Test = Sequence[tuple[int, float]]
"""A match passes if it holds so many of the query's words and such a share of it, for some pair."""


class _Rule(NamedTuple):
    """How readily one kind of demand brings passages back."""

    most_tokens: int
    strong: _Test
    share_of_best: float | None = None
    """Beside a strong match, others count down to this share of the best score. None for none."""
    fair: _Test = ()
    """What is enough in a remark, for remarks and their neighbours to come back."""


# A question often words its subject anew, and one wrong passage costs less than a wrong answer.
_RULES: dict[DemandKind, _Rule] = {
    "question": _Rule(
        1_500, ((1, 0.6), (2, 0.45), (3, 0.27), (5, 0.15)), 0.4, ((1, 0.3), (2, 0.2))
    ),
    "statement": _Rule(750, ((3, 0.5), (5, 0.3), (10, 0.15))),
    "failure": _Rule(400, ((4, 0.65),)),
}
# One or two words in common may be chance.
_TOKENS_PER_WORD = 330
_WORDS_IF_CLOSE = 2
# What was said holds most answers, and source repeats a question's words without answering it.
_EVIDENCE_WEIGHT = 0.75

# A remark is a short message with no call. Its subject is often named only in the one beside it.
_REMARK_CHARS = 600
_REMARK_TOKENS_PER_WORD = 750
_REMARK_SHARE_OF_BEST = 0.15
_NEIGHBOUR_WEIGHT = 0.5
_WITH_NEIGHBOURS = 40
# An earlier question matches a later one best of all, but it is the reply that tells something.
_ONLY_ASKS = re.compile(r"[^.!?\n]++[?\uff1f\u061f]\s*")
_ASKING_WEIGHT = 0.3
# Their labels are longer, and no note stands for those sessions.
_REMEMBERED_FACTOR = 1.8


class Matches(NamedTuple):
    """What a turn's search found."""

    ranked: Sequence[RankedPassage] = ()
    """Best first."""
    said: Mapping[Span, Said] = {}
    """The messages of other sessions that `to_borrow` asked for, as far as they may be shown."""


class Relevant(NamedTuple):
    """Whole lines or sentences of one page."""

    span: Span
    text: str
    key_line: str
    """The line that holds most of the demand's words."""
    title: str
    """Its speaker or its call."""
    score: float
    is_speech: bool
    is_remark: bool
    said: Said | None
    """Its message, if that is another session's."""


class Relevance(NamedTuple):
    """The passages that bear on a demand, best first, and how many tokens they may take."""

    passages: Sequence[Relevant] = ()
    tokens: int = 0
    besides_remarks: int = 0
    if_free: int = 0
    """What they may take if nothing has to give way."""


class _Section(NamedTuple):
    start: int
    end: int
    call: Call | None


def is_worth_a_search(demand: Demand) -> bool:
    """Tell whether a demand has a subject, as "thanks" has not, in enough words for a match."""
    least = min(words for words, _ in _RULES[demand.kind].strong)
    return bool(stems(demand.query)) and len(phrases(demand.query)) >= least


def to_borrow(demand: Demand, found: Sequence[RankedPassage]) -> list[Span]:
    """List the messages to read, given the matches in other sessions."""
    rule = _RULES[demand.kind]
    if not (passing := _passing(found, (*rule.strong, *rule.fair))):
        return []
    spans = [each.span for each in (found if rule.share_of_best else passing)]
    if rule.fair:
        spans += [near for span in spans[:_WITH_NEIGHBOURS] for near in _beside(span)]
    return list(dict.fromkeys(map(_message_of, spans)))


def relevant(pages: Pages, demand: Demand, matches: Matches) -> Relevance:
    """Choose the passages that bear on a demand."""
    rule, transcript = _RULES[demand.kind], pages.transcript
    # A demand matches itself, and a failure its own call, best of all.
    before = transcript.visible.between(1, transcript.row(demand.page).unit - 1)
    maker = _PassageMaker(pages, demand, before, matches.said)
    found = [each for each in matches.ranked if maker.may_show(each.span)]
    strong, fair = _passing(found, rule.strong), _passing(found, (*rule.strong, *rule.fair))
    if not fair:
        return Relevance()
    made = maker.passages(found if rule.share_of_best else strong)
    best = max((each.score for each in made.values()), default=0)
    passages = [p for p in made.values() if strong and p.score >= (rule.share_of_best or 0) * best]
    usual = min(rule.most_tokens, _TOKENS_PER_WORD * max(map(_worth, strong), default=0))
    words = [_worth(each) for each in fair if rule.fair and each in made and made[each].is_remark]
    tokens = max(usual, min(rule.most_tokens, _REMARK_TOKENS_PER_WORD * max(words, default=0)))
    if words:
        least = _REMARK_SHARE_OF_BEST * max(_telling(each).score for each in made.values())
        remarks = [each for each in made.values() if each.is_remark and each.score >= least]
        passages = [each for each in passages if not each.is_remark]
        passages += map(_telling, maker.with_neighbours(remarks))
    remembered = words and any(each.said and each.is_remark for each in passages)
    if_free = int(tokens * _REMEMBERED_FACTOR) if remembered else tokens
    return Relevance(sorted(passages, key=lambda each: -each.score), tokens, usual, if_free)


class _PassageMaker:
    """Makes passages of the messages before a demand, and of those read from other sessions."""

    def __init__(
        self, pages: Pages, demand: Demand, before: PageRanges, said: Mapping[Span, Said]
    ) -> None:
        self._pages, self._before, self._said = pages, before, said
        self._asked, self._for_failure = stems(demand.query), demand.kind == "failure"

    def may_show(self, span: Span) -> bool:
        return (span.message or 0) in self._before or _message_of(span) in self._said

    def passages(self, found: Sequence[RankedPassage]) -> dict[RankedPassage, Relevant]:
        self._pages.prefetch(page for each in found if (page := each.span.message))
        return {each: passage for each in found if (passage := self._passage(each))}

    def with_neighbours(self, remarks: Sequence[Relevant]) -> list[Relevant]:
        """Add the remarks beside the best of these, which count for a part of their score."""
        remarks = sorted(remarks, key=lambda each: -each.score)
        held = {_message_of(each.span): each for each in remarks}
        scores: dict[Span, float] = {}
        for each in remarks[:_WITH_NEIGHBOURS]:
            for near in filter(self.may_show, _beside(each.span)):
                scores.setdefault(near, each.score * _NEIGHBOUR_WEIGHT)
        found = [
            RankedPassage(score, near.at(0, _REMARK_CHARS))
            for near, score in scores.items()
            if (near not in held or held[near].score < score) and self._may_be_short(near)
        ]
        added = {_message_of(p.span): p for p in self.passages(found).values() if p.is_remark}
        return list((held | added).values())

    def _may_be_short(self, span: Span) -> bool:
        """Tell without reading a neighbour, which may be a very large result."""
        row = self._pages.stored.rows.get(span.message or 0)
        return not row or (row.role != "tool" and row.load.tokens <= _REMARK_CHARS)

    def _passage(self, found: RankedPassage) -> Relevant | None:
        """Make whole lines of a match, from a message's words or from one of its calls."""
        span, asked, said = found.span, self._asked, self._said.get(_message_of(found.span))
        view = said.view if said else self._pages.message(span.message or 0).view
        # A system message that is paged out was replaced, and that a call failed before is no help.
        if view.role == "system" or (self._for_failure and is_failure(view)):
            return None
        if span.message in self._pages.transcript.erased:
            return None
        text = readable(view)
        sections = _sections(view, len(text))
        if not (met := [s for s in sections if s.start < span.end and span.start < s.end]):
            return None

        def words_matched(part: _Section) -> int:
            return len(asked & stems(text[max(part.start, span.start) : min(part.end, span.end)]))

        low, high, call = max(reversed(met), key=words_matched)
        ends = whole_lines(text[low:high], max(0, span.start - low), min(span.end, high) - low)
        if not ends:
            return None
        span, is_speech = span.at(low + ends[0], low + ends[1]), view.role != "tool" and not call
        title = said.who if said else view.role
        if view.role == "tool":
            # Another session's call is not named: erasing it would not reach this label.
            title = call_title("tool result" if said else found.title or "tool result")
        elif call:
            title = f"{title} called {valid_text(call_facts(call.name, call.arguments).title)}"
        score = found.score * (1 if is_speech else _EVIDENCE_WEIGHT)
        key_line = max(span.cut(text).split("\n"), key=lambda line: len(asked & stems(line)))
        is_remark = is_speech and not view.calls and len(text) <= _REMARK_CHARS
        return Relevant(
            span, span.cut(text), key_line.strip(), title, score, is_speech, is_remark, said
        )


def _telling(passage: Relevant) -> Relevant:
    """Lower the score of a remark that is nothing but a question."""
    only_asks = passage.is_remark and _ONLY_ASKS.fullmatch(passage.text)
    return passage._replace(score=passage.score * _ASKING_WEIGHT) if only_asks else passage


def _passing(found: Sequence[RankedPassage], test: _Test) -> list[RankedPassage]:
    return [
        each
        for each in found
        if each.close or any(each.words >= words and each.share >= share for words, share in test)
    ]


def _worth(match: RankedPassage) -> int:
    """Count a match's words. One that is close in meaning may hold none."""
    return max(match.words, _WORDS_IF_CLOSE if match.close else 0)


def _message_of(span: Span) -> Span:
    return span.at(0, 0)


def _beside(span: Span) -> list[Span]:
    """List the messages after and before a span's."""
    page = message_number(span.page) or 0
    return [_message_of(span)._replace(page=message_id(n)) for n in (page + 1, page - 1) if n]


def _sections(view: View, length: int) -> Iterator[_Section]:
    """Yield where each call, and then the words, start and end in a message's readable text."""
    end = length
    for call in reversed(view.calls):
        start = end - len(valid_text(spell_call(call.name, call.arguments)))
        if not call.name.endswith(tuple(OWN_TOOL_NAMES)):  # MCP clients add a prefix.
            yield _Section(start, end, call)
        end = start - 1
    if view.text:
        yield _Section(0, len(view.text), None)
