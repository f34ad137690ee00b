"""Prices requests in dollars, from the table that comes with genai-prices."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from genai_prices import Usage, calc_price

from clawvm.replay.cost import RequestSize

_RATE = re.compile(r"\$?\s*([0-9]{1,6}\.?[0-9]*|\.[0-9]+)")


def input_dollars(requests: Iterable[tuple[str, RequestSize]], assumed: str = "") -> Decimal | None:
    """Add up the input of requests, each with its model. None if a model has no known price.

    `assumed` stands in for such models. It is another model, or dollars for a million tokens.
    """
    total, rate = Decimal(), _RATE.fullmatch(assumed)
    for model, size in requests:
        if has_price(model):
            total += _listed_price(model, size)
        elif rate:
            total += Decimal(rate[1]) * Decimal(size.cost) / 10**6
        elif has_price(assumed):
            total += _listed_price(assumed, size)
        else:
            return None
    return total


@lru_cache(maxsize=256)
def has_price(model: str) -> bool:
    try:
        _listed_price(model, RequestSize(1, 0))
    except LookupError:
        return False
    return True


# A look-up takes 0.2 ms, and the inspector asks again as a session grows.
@lru_cache(maxsize=2**15)
def _listed_price(model: str, size: RequestSize) -> Decimal:
    usage = Usage(
        input_tokens=size.tokens,
        cache_read_tokens=size.cached_tokens,
        cache_write_tokens=size.tokens - size.cached_tokens,
    )
    # A gateway's names begin with a vendor.
    return calc_price(usage, model.rpartition("/")[2]).total_price
