"""Selects gists and source lines with the planner, by how likely each is to be needed again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

from clawvm.core.planner import Candidate, Option, plan
from clawvm.notes.extract.page import Passage
from clawvm.notes.select import weights
from clawvm.notes.select.files import FileHistory, Outdated, without
from clawvm.notes.selection import PageSelection, ShownPassage
from clawvm.notes.write import costs
from clawvm.text.labels import escape

_LEFT_OUT = Option("pointer", 0, 0.0)


_PassageOffer = tuple[float, int, PageSelection, Passage, Outdated | None]
"""Its worth per token, its tokens, its page, the passage, and what is out of date in it."""


def select_text(pages: Sequence[PageSelection], tokens: int) -> int:
    """Gives `pages`, which are newest first, their gists and passages. Returns the tokens spent."""
    with_gists, passages = _offers(pages)
    passages = _shortlist(passages, tokens)
    candidates = [Candidate(str(page.number), _gist_options(page)) for page in with_gists]
    candidates += [
        Candidate(str(page.number), (_LEFT_OUT, Option("compressed", price, density * price)))
        for density, price, page, _, _ in passages
    ]
    levels = plan(candidates, tokens)
    for page, level in zip(with_gists, levels, strict=False):
        page.gist = page.extract.gists[level - 1] if level else None
    for _, _, page, passage, outdated in compress(passages, levels[len(with_gists) :]):
        shown = (
            without(passage, *outdated) if outdated else ShownPassage(passage, escape(passage.text))
        )
        page.passages.append(shown)
    return sum(each.options[level].tokens for each, level in zip(candidates, levels, strict=True))


def _offers(pages: Sequence[PageSelection]) -> tuple[list[PageSelection], list[_PassageOffer]]:
    """Returns the pages that have a gist to offer, and the passages that still hold."""
    edited = {
        path: weights.edited_file_factor(page)
        for page in pages[::-1]
        for path in page.extract.removed
    }
    history, with_gists = FileHistory(), []
    offers: list[_PassageOffer] = []
    calls: dict[int, PageSelection] = {}
    for page in pages:
        extract = page.extract
        if extract.kind not in ("user", "reply") and extract.call:
            newer = calls.setdefault(extract.call, page)
            if newer is not page:
                # A resident page has gists only if a worker extracted it, which must not matter.
                same = extract.gists and not newer.resident and newer.extract.gists == extract.gists
                if newer.extract.passages or same:
                    continue  # Read again, or run again to the same result.
                page.run_again_in = newer.number
        passages = history.visit(page)
        if page.resident:
            continue
        if extract.gists:
            with_gists.append(page)
        if passages:
            overhead = costs.passage_headings(extract, len(passages))
            worth = weights.line_worth(page)
            for passage, lines, outdated in passages:
                utility = worth * lines * edited.get(passage.path, 1)
                price = passage.tokens + overhead
                offers.append((utility / price, price, page, passage, outdated))
    return with_gists, offers


def _shortlist(offers: list[_PassageOffer], tokens: int) -> list[_PassageOffer]:
    """Keeps, in order, the best offers that would fill the room. Others could only fill a gap."""
    left = tokens
    for density, price, _, _, _ in sorted(offers, key=itemgetter(0), reverse=True):
        if price <= tokens and (left := left - price) < 0:
            return [offer for offer in offers if offer[0] >= density]
    return offers


def _gist_options(page: PageSelection) -> list[Option]:
    label = costs.gist_label(page.extract)
    return [_LEFT_OUT] + [
        Option(gist.resolution, label + gist.tokens, worth)
        for gist, worth in zip(page.extract.gists, weights.gist_worths(page), strict=True)
    ]
