"""Selects how much a note shows of what the user and the agent said."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.planner import Candidate, Option, plan
from clawvm.notes.select import weights
from clawvm.notes.selection import PageSelection
from clawvm.notes.write import costs

_LEFT_OUT = Option("pointer", 0, 0.0)


def select_prose(pages: Sequence[PageSelection], tokens: int) -> int:
    """Gives these pages their gists, by worth per token. Returns the tokens spent."""
    candidates = [Candidate(str(page.number), _options(page)) for page in pages]
    levels = plan(candidates, max(0, tokens))
    for page, level in zip(pages, levels, strict=True):
        page.gist = page.extract.gists[level - 1] if level else None
    return sum(each.options[level].tokens for each, level in zip(candidates, levels, strict=True))


def least_tokens(pages: Sequence[PageSelection]) -> int:
    """Returns what the smallest gist of each of these pages takes."""
    return sum(costs.label(page) + page.extract.gists[0].tokens for page in pages)


def most_tokens(pages: Sequence[PageSelection]) -> int:
    """Returns what the largest gist of each of these pages takes."""
    return sum(costs.label(page) + page.extract.gists[-1].tokens for page in pages)


def _options(page: PageSelection) -> list[Option]:
    return [_LEFT_OUT] + [
        Option(gist.resolution, costs.label(page) + gist.tokens, worth)
        for gist, worth in zip(page.extract.gists, weights.gist_worths(page), strict=True)
    ]
