"""Decides which of a search's matches bear on a demand, and makes passages of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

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


class _Rule(NamedTuple):
    """How readily one kind of demand brings passages back."""

    most_tokens: int
    strong: Sequence[tuple[int, float]]
    """A strong match holds so many of the query's words and such a share of it, for some pair."""
    share_of_best: float | None
    """Beside a strong match, others count down to this share of the best score. None for none."""


# A question often words its subject anew, and one wrong passage costs less than a wrong answer.
_RULES: dict[DemandKind, _Rule] = {
    "question": _Rule(1_500, ((1, 0.6), (2, 0.45), (3, 0.27), (5, 0.15)), 0.4),
    "statement": _Rule(750, ((3, 0.5), (5, 0.3), (10, 0.15)), None),
    "failure": _Rule(400, ((4, 0.65),), None),
}
# One or two words in common may be chance.
_TOKENS_PER_WORD = 330
# What was said holds most answers, and source repeats a question's words without answering it.
_EVIDENCE_WEIGHT = 0.75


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


class _Section(NamedTuple):
    start: int
    end: int
    call: Call | None


def is_worth_a_search(demand: Demand) -> bool:
    """Tell whether a demand has a subject, as "thanks" has not, in enough words for a match."""
    least = min(words for words, _ in _RULES[demand.kind].strong)
    return bool(stems(demand.query)) and len(phrases(demand.query)) >= least


def relevant(
    pages: Pages, demand: Demand, found: Sequence[RankedPassage]
) -> tuple[list[Relevant], int]:
    """Return the passages that bear on a demand, best first, and how many tokens they may take."""
    rule, transcript = _RULES[demand.kind], pages.transcript
    # A demand matches itself, and a failure its own call, best of all.
    before = transcript.visible.between(1, transcript.row(demand.page).unit - 1)
    found = [each for each in found if (each.span.message or 0) in before]
    strong = [
        each
        for each in found
        if any(each.words >= words and each.share >= share for words, share in rule.strong)
    ]
    if not strong:
        return [], 0
    found = found if rule.share_of_best else strong
    pages.prefetch_spans([each.span for each in found])
    asked = stems(demand.query)
    passages = [passage for each in found if (passage := _passage(pages, demand, each, asked))]
    passages.sort(key=lambda passage: -passage.score)
    return (
        [each for each in passages if each.score >= (rule.share_of_best or 0) * passages[0].score],
        min(rule.most_tokens, _TOKENS_PER_WORD * max(each.words for each in strong)),
    )


def _passage(
    pages: Pages, demand: Demand, found: RankedPassage, asked: frozenset[str]
) -> Relevant | None:
    """Make whole lines of a match, from a message's words or from one of its calls."""
    span = found.span
    view = pages.message(span.message or 0).view
    # A system message that is paged out was replaced, and that a call failed before is no help.
    if view.role == "system" or (demand.kind == "failure" and is_failure(view)):
        return None
    text = readable(view)
    sections = [s for s in _sections(view, len(text)) if s.start < span.end and span.start < s.end]
    if not sections:
        return None

    def words_matched(section: _Section) -> int:
        return len(asked & stems(text[max(section.start, span.start) : min(section.end, span.end)]))

    low, high, call = max(reversed(sections), key=words_matched)
    ends = whole_lines(text[low:high], max(0, span.start - low), min(span.end, high) - low)
    if not ends:
        return None
    span, is_speech = span.at(low + ends[0], low + ends[1]), view.role != "tool" and not call
    title: str = view.role
    if view.role == "tool":
        title = call_title(found.title or "tool result")
    elif call:
        title = f"{title} called {valid_text(call_facts(call.name, call.arguments).title)}"
    score = found.score * (1 if is_speech else _EVIDENCE_WEIGHT)
    key_line = max(span.cut(text).split("\n"), key=lambda line: len(asked & stems(line))).strip()
    return Relevant(span, span.cut(text), key_line, title, score, is_speech)


def _sections(view: View, length: int) -> Iterator[_Section]:
    """Yield where each call, and then the words, start and end in a message's readable text."""
    end = length
    for call in reversed(view.calls):
        start = end - len(valid_text(spell_call(call.name, call.arguments)))
        if call.name not in OWN_TOOL_NAMES:
            yield _Section(start, end, call)
        end = start - 1
    if view.text:
        yield _Section(0, len(view.text), None)
