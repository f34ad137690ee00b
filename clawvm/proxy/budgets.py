"""Chooses a budget from a model's context window, where the operator has set none."""

from __future__ import annotations

import logging
import re
from functools import lru_cache

from clawvm.turn.settings import DEFAULT_BUDGET

MOST_BUDGET = 128_000
_log = logging.getLogger("clawvm.proxy")


@lru_cache(1_024)
def budget_for(url: str, model: str) -> int:
    """Return half the model's window, within `MOST_BUDGET`. The first call logs the choice."""
    window = _window_of(url, model.lower())
    budget = min(window // 2, MOST_BUDGET) if window else DEFAULT_BUDGET
    known = f"{window:,} tokens" if window else "unknown"
    _log.info(
        "The budget for %r is %s tokens, as its window is %s. Set another with --budget.",
        model,
        f"{budget:,}",
        known,
    )
    return budget


def _window_of(url: str, model: str) -> int | None:
    """Look a model up at the provider with this URL, or else at the one that makes it."""
    # The bundled table, which is slow to import. The package's own lookup keeps every name that it
    # is asked for, and here callers choose the names.
    from genai_prices.data import providers

    name = model.rpartition("/")[2]  # A gateway's names begin with a vendor.
    hosts = [(each, model) for each in providers if re.match(each.api_pattern, url)]
    makers = [(p, name) for p in providers if p.model_match and p.model_match.is_match(name)]
    for provider, called in (*hosts, *makers):
        found = provider.find_model(called, all_providers=providers)
        if found and found.context_window:
            return found.context_window
    return None
