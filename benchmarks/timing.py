"""Timing several things against each other."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping

DURABILITY = ("--appendonly", "yes", "--appendfsync", "everysec")


def ignore_settings() -> None:
    """A developer's own plugin, namespace or replica count would change what is measured."""
    for name in [name for name in os.environ if name.startswith("CLAWVM_")]:
        del os.environ[name]


def interleaved(
    sides: Mapping[str, Callable[[int], object]], rounds: int, warm_up: int = 0
) -> dict[str, list[float]]:
    """Milliseconds for each round of each side. Taking turns spreads any drift over all of them."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    names = list(sides)
    for number in range(warm_up + rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            started = time.perf_counter()
            sides[name](number)
            if number >= warm_up:
                times[name].append(1000 * (time.perf_counter() - started))
    return times
