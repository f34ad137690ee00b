"""What a page is worth to the policies that upgrade by utility."""

from __future__ import annotations

from collections.abc import Callable

from clawvm.core.pages import Pin
from clawvm.notes.select.weights import gist_worth
from clawvm.replay.policies.workload import WorkloadPage

Weights = Callable[[WorkloadPage, Pin, int], float]
"""From a page, the pin that the policy gives it, and the turns since its last use."""

DECAY = 0.88
LOOKAHEAD_TURNS = 3
LOOKAHEAD_WEIGHT = 2.2

_PAPER_PIN: dict[Pin, float] = {"hard": 2.0, "soft": 0.6, "none": 0.0}
_PAPER_RECENCY = 0.6
_PAPER_COST = 0.4

_PAGES_PER_TURN = 2
_KIND_OF_TYPE = {"evidence": "prose", "conversation": "reply"}
# A new reply is worth 1, which puts the oracle's bonus on the scale that it has in the paper.
_TUNED_UNIT = gist_worth("reply", 0)


def paper(page: WorkloadPage, pin: Pin, age: int) -> float:
    return _PAPER_PIN[pin] + _PAPER_RECENCY * DECAY**age + _PAPER_COST * page.cost


def tuned(page: WorkloadPage, pin: Pin, age: int) -> float:
    """Weigh a page as a live repack does a gist. A standing page counts as the user's own words."""
    kind = page.kind or _KIND_OF_TYPE.get(page.type, "user")
    return gist_worth(kind, _PAGES_PER_TURN * age) / _TUNED_UNIT


WEIGHTS: dict[str, Weights] = {"tuned": tuned, "paper": paper}
