"""Buying gists and source lines from the planner, by how likely each is to be needed again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

from clawvm.core.planner import Candidate, Option, plan
from clawvm.notes.extract.page import Passage
from clawvm.notes.select.files import FileHistory, Outdated, without
from clawvm.notes.select.kept import LABEL_TOKENS, Kept, Shown, recency_at
from clawvm.text.labels import escape

# Utilities, all relative to each other. What the user said outweighs anything else.
_GIST = {"user": 3_000.0, "reply": 90.0, "json": 50.0, "prose": 25.0}
_OTHER_GIST = 15.0
_FAILURE_FACTOR = 3.0
_LAST_REPLY_FACTOR = 10.0
_ANSWER_FACTOR = 4.0
_NARRATION_FACTOR = 0.3
_SUMMARY_FACTOR = 8.0
_RUN_AGAIN_FACTOR = 0.3
_LINE = {"reply": 21.0, "source": 14.0, "diff": 7.0}
"""An agent quotes what it wrote more often than what it only read."""
_EDITED_FILE_BONUS = 2.0
_AGE_SCALE = 10

_RANGE_TOKENS = 4
_HEADING_TOKENS = 15
_LEFT_OUT = Option("pointer", 0, 0.0)


_PassageOffer = tuple[float, int, Kept, Passage, Outdated | None]
"""It opens with its utility per token, and its tokens."""


def buy_text(pages: Sequence[Kept], tokens: int) -> int:
    """Give `pages`, which are newest first, their gists and passages. Returns the tokens spent."""
    with_gists, passages = _offers(pages)
    passages = _shortlist(passages, tokens)
    candidates = [Candidate(str(page.page), _gist_options(page)) for page in with_gists]
    candidates += [
        Candidate(str(page.page), (_LEFT_OUT, Option("compressed", price, density * price)))
        for density, price, page, _, _ in passages
    ]
    levels = plan(candidates, tokens)
    for page, level in zip(with_gists, levels, strict=False):
        page.gist = page.notes.gists[level - 1] if level else None
    for _, _, page, passage, outdated in compress(passages, levels[len(with_gists) :]):
        shown = without(passage, *outdated) if outdated else Shown(passage, escape(passage.text))
        page.passages.append(shown)
    return sum(each.options[level].tokens for each, level in zip(candidates, levels, strict=True))


def _offers(pages: Sequence[Kept]) -> tuple[list[Kept], list[_PassageOffer]]:
    """The pages that have a gist to offer, and the passages that still hold."""
    edited = {path: page.recency(_AGE_SCALE) for page in pages[::-1] for path in page.notes.removed}
    history, with_gists = FileHistory(), []
    offers: list[_PassageOffer] = []
    calls: dict[int, Kept] = {}
    for page in pages:
        notes = page.notes
        if notes.kind not in ("user", "reply") and notes.call:
            newer = calls.setdefault(notes.call, page)
            if newer is not page:
                # A resident page has gists only if a worker made its notes, which must not matter.
                same = notes.gists and not newer.resident and newer.notes.gists == notes.gists
                if newer.notes.passages or same:
                    continue  # Read again, or run again to the same result.
                page.run_again_in = newer.page
        passages = history.visit(page)
        if page.resident:
            continue
        if notes.gists:
            with_gists.append(page)
        if passages:
            heading = LABEL_TOKENS + notes.title_tokens + _HEADING_TOKENS
            overhead = _RANGE_TOKENS + heading // len(passages)
            worth = _LINE[notes.kind] * page.recency(_AGE_SCALE)
            for passage, lines, outdated in passages:
                utility = worth * lines * (1 + _EDITED_FILE_BONUS * edited.get(passage.path, 0))
                price = passage.tokens + overhead
                offers.append((utility / price, price, page, passage, outdated))
    return with_gists, offers


def _shortlist(offers: list[_PassageOffer], tokens: int) -> list[_PassageOffer]:
    """In their order, the best that would fill the room. The rest could only fill a last gap."""
    left = tokens
    for density, price, _, _, _ in sorted(offers, key=itemgetter(0), reverse=True):
        if price <= tokens and (left := left - price) < 0:
            return [offer for offer in offers if offer[0] >= density]
    return offers


def gist_worth(kind: str, age: int, *, failed: bool = False) -> float:
    """The utility of the smallest gist of a page that has `age` newer ones."""
    worth = _GIST.get(kind, _OTHER_GIST) * (_FAILURE_FACTOR if failed else 1)
    recency = recency_at(age, _AGE_SCALE)
    # An instruction does not fade as a result does.
    return worth * (float(recency**0.3) if kind == "user" else recency)


def _gist_options(page: Kept) -> list[Option]:
    notes = page.notes
    worth = gist_worth(notes.kind, page.age, failed=notes.failed)
    per_level = 0.05 if notes.kind == "user" else 0.5  # An instruction is mostly its first lines.
    worth *= _RUN_AGAIN_FACTOR if page.run_again_in else 1
    worth *= _SUMMARY_FACTOR if notes.summarised else 1
    if notes.kind == "reply" and page.age < 3:
        worth *= _LAST_REPLY_FACTOR  # It is what "yes, do that" refers to.
    elif notes.kind == "reply":
        # An answer to the user holds conclusions. Words beside a call mostly announce it.
        worth *= _NARRATION_FACTOR if notes.call else _ANSWER_FACTOR
    label = LABEL_TOKENS + notes.title_tokens
    return [_LEFT_OUT] + [
        Option(gist.resolution, label + gist.tokens, worth * (1 + level * per_level))
        for level, gist in enumerate(notes.gists)
    ]
