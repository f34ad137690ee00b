"""Adds up what compared turns cost, with ClawVM and without."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from clawvm.replay.cost import RequestSize, total_usage
from clawvm.replay.prices import input_dollars
from clawvm.replay.savings import ComparedTurn


class Bill(NamedTuple):
    """The input of some requests."""

    tokens: int
    peak_tokens: int
    cost: int
    """In tokens at the provider's base price."""
    dollars: Decimal | None
    """None if a model has no known price."""


class Bills(NamedTuple):
    fitted: Bill
    whole: Bill


def bills_of(turns: Sequence[ComparedTurn], assumed: str = "") -> Bills:
    """Bill both sides. `assumed` prices the models that have no price, as in `input_dollars`."""
    return Bills(
        _bill([(turn.model, turn.fitted) for turn in turns], assumed),
        _bill([(turn.model, turn.whole) for turn in turns if turn.whole], assumed),
    )


def _bill(requests: Sequence[tuple[str, RequestSize]], assumed: str) -> Bill:
    totals = total_usage([size for _, size in requests], budget=0)
    dollars = input_dollars(requests, assumed.strip())
    return Bill(totals.tokens, totals.peak_tokens, totals.cost, dollars)
