"""What a request costs at a provider that caches by prefix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

CACHED_PRICE = 0.1
UNCACHED_PRICE = 1.25


@dataclass(frozen=True)
class RequestSize:
    """A request's tokens, and how many of them open the previous request too."""

    tokens: int
    cached_tokens: int

    @property
    def cost(self) -> float:
        """Its estimated cost, in tokens at the provider's base price."""
        uncached = self.tokens - self.cached_tokens
        return CACHED_PRICE * self.cached_tokens + UNCACHED_PRICE * uncached


@dataclass(frozen=True, kw_only=True)
class CostTotals:
    """Totals over one strategy's requests."""

    cost: int
    """Estimated input cost, in tokens at the provider's base price."""
    tokens: int
    cached_tokens: int
    peak_tokens: int
    over_budget: int
    """The number of requests larger than the budget."""


def total_usage(requests: Sequence[RequestSize], budget: int) -> CostTotals:
    tokens = sum(request.tokens for request in requests)
    cached = sum(request.cached_tokens for request in requests)
    return CostTotals(
        cost=round(RequestSize(tokens, cached).cost),
        tokens=tokens,
        cached_tokens=cached,
        peak_tokens=max((request.tokens for request in requests), default=0),
        over_budget=sum(request.tokens > budget for request in requests),
    )


def combined_usage(usages: Sequence[CostTotals]) -> CostTotals:
    return CostTotals(
        cost=sum(usage.cost for usage in usages),
        tokens=sum(usage.tokens for usage in usages),
        cached_tokens=sum(usage.cached_tokens for usage in usages),
        peak_tokens=max(usage.peak_tokens for usage in usages),
        over_budget=sum(usage.over_budget for usage in usages),
    )
