"""Chooses each page's resolution: places every floor, then buys upgrades by utility per token."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from clawvm.core.errors import BudgetError
from clawvm.core.pages import Resolution

_NAMED_IN_ERROR = 12


class Option(NamedTuple):
    """One resolution of a page, with its cost and its worth."""

    resolution: Resolution
    tokens: int
    utility: float


class Candidate(NamedTuple):
    """A page that competes for the budget."""

    page: str
    options: Sequence[Option]
    """The page's floor, then each resolution above it."""


def require_fit(floors: Mapping[str, int], limit: int, unit: str = "tokens") -> int:
    """Return the room above the floors, or raise `BudgetError` if they do not fit."""
    need = sum(floors.values())
    if need <= limit:
        return limit - need
    pages = dict(sorted(((p, n) for p, n in floors.items() if n), key=lambda item: -item[1]))
    named = [f"{page} ({size:,})" for page, size in list(pages.items())[:_NAMED_IN_ERROR]]
    if len(pages) > len(named):
        named.append(f"{len(pages) - len(named):,} more")
    raise BudgetError(
        f"What must be in every request takes {need:,} {unit}, which is {need - limit:,} over the "
        f"limit of {limit:,}: {', '.join(named)}.",
        pages=pages,
        shortfall=need - limit,
    )


def plan(candidates: Sequence[Candidate], budget: int) -> list[int]:
    """Return the index of the option that each candidate gets. Ties go to the earlier candidate."""
    ladders = [candidate.options for candidate in candidates]
    room = budget - sum([options[0].tokens for options in ladders])
    if room < 0:
        floors: Counter[str] = Counter()
        for page, options in candidates:
            floors[page] += options[0].tokens
        require_fit(floors, budget)
    count = len(ladders)
    chosen = [0] * count
    queue: list[tuple[float, int, int, int]] = []
    asked = 0
    # One loop asks each page for its first offer and then buys, since a call or a range for each
    # offer would cost more than the arithmetic.
    while True:
        if asked < count:
            index, level = asked, 0
            asked += 1
        elif queue:
            _, index, level, price = heappop(queue)
            if price <= room:
                room -= price
                chosen[index] = level
            else:
                level = chosen[index]  # A cheaper resolution of this page may still fit.
        else:
            return chosen
        options = ladders[index]
        top = len(options) - 1
        if level == top:
            continue
        held = options[level]
        tokens, utility = held.tokens, held.utility
        best_density, best_level, best_price = 0.0, 0, 0
        while level < top:
            level += 1
            option = options[level]
            price = option.tokens - tokens
            if price <= room:
                density = (option.utility - utility) / (price if price > 0 else 0.5)
                if density > best_density:
                    best_density, best_level, best_price = density, level, price
        if best_level:
            heappush(queue, (-best_density, index, best_level, best_price))
