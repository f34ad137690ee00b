"""Prices requests in dollars, from the table that comes with genai-prices."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

from genai_prices import Usage, calc_price

from clawvm.replay.cost import RequestSize


def input_dollars(requests: Iterable[tuple[str, RequestSize]]) -> Decimal | None:
    """Add up the input of requests, each with its model. None if a model has no known price."""
    total = Decimal()
    for model, size in requests:
        usage = Usage(
            input_tokens=size.tokens,
            cache_read_tokens=size.cached_tokens,
            cache_write_tokens=size.tokens - size.cached_tokens,
        )
        try:
            # A gateway's names begin with a vendor.
            total += calc_price(usage, model.rpartition("/")[2]).total_price
        except LookupError:
            return None
    return total
