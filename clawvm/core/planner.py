"""The planner: place every floor, then buy upgrades by marginal utility per token."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from clawvm.core.errors import BudgetError
from clawvm.core.pages import Resolution

_NAMED_IN_ERROR = 12


class Option(NamedTuple):
    resolution: Resolution
    tokens: int
    utility: float


class Candidate(NamedTuple):
    page: str
    options: Sequence[Option]
    """The page's floor, then each resolution above it."""


def require_fit(floors: Mapping[str, int], limit: int, unit: str = "tokens") -> int:
    """Phase one. Returns the room above the floors, or raises `BudgetError`."""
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
    """Which option each candidate gets. Ties go to the earlier candidate."""
    room = require_fit({page: options[0].tokens for page, options in candidates}, budget)
    chosen = [0] * len(candidates)
    offers = (_best_upgrade(c.options, 0, room, index) for index, c in enumerate(candidates))
    queue = [offer for offer in offers if offer]
    heapify(queue)
    while queue:
        _, index, level, price = heappop(queue)
        if price <= room:
            room -= price
            chosen[index] = level
        # Also after a refusal: a cheaper resolution of this page may still fit.
        if offer := _best_upgrade(candidates[index].options, chosen[index], room, index):
            heappush(queue, offer)
    return chosen


def _best_upgrade(
    options: Sequence[Option], current: int, room: int, index: int
) -> tuple[float, int, int, int] | None:
    _, tokens, utility = options[current]
    best = None
    best_density = 0.0
    for level in range(current + 1, len(options)):
        _, upgraded_tokens, upgraded_utility = options[level]
        price = upgraded_tokens - tokens
        if price <= room:
            density = (upgraded_utility - utility) / (price if price > 0 else 0.5)
            if density > best_density:
                best_density, best = density, (-density, index, level, price)
    return best
