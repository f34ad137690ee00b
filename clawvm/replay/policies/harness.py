"""One session under a policy: what it remembers, and what it offers the planner."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clawvm.core.pages import Pin, Resolution
from clawvm.core.planner import Candidate, Option
from clawvm.replay.policies.settings import Policy
from clawvm.replay.policies.weights import DECAY, LOOKAHEAD_WEIGHT, Weights
from clawvm.replay.policies.workload import RANK, Boundary, WorkloadPage, WorkloadTurn

ABSENT = Option("pointer", 0, 0.0)
"""Not even a pointer. It is told from a free pointer by identity."""

_WORTH: dict[Resolution, float] = {"pointer": 0.1, "structured": 0.6, "compressed": 0.7, "full": 1}
# Utility per token, far above any score, so that these are bought first and in this order.
_PIN, _FLOOR, _NEW, _PREFETCH = 1e9, 1e7, 1e5, 1e3


@dataclass(slots=True)
class PageState:
    """What a session knows of one page."""

    page: WorkloadPage
    pin: Pin
    floor: Resolution
    changed: int
    used: int
    loaded: bool = True
    """It has come into the context since the last boundary."""


class Harness:
    def __init__(self, policy: Policy, weights: Weights) -> None:
        self._policy, self._weights = policy, weights
        self.entries: dict[str, PageState] = {}
        self._uncommitted: dict[str, None] = {}
        self._last_demand: dict[str, Resolution] = {}
        self._now = 0

    def add(self, pages: Iterable[WorkloadPage]) -> None:
        for page in pages:
            pin = page.effective_pin if self._policy.pins else "none"
            self.entries[page.page] = PageState(
                page, pin, page.effective_floor, self._now, self._now
            )

    def cross(self, boundary: Boundary) -> list[str]:
        """Destroy the context. Returns the pages whose notes went with it."""
        if boundary in self._policy.writes_back_at:
            self._uncommitted.clear()
        lost, self._uncommitted = list(self._uncommitted), {}
        for entry in self.entries.values():
            # Any harness reads its standing files when it starts afresh, with or without pins.
            entry.loaded = boundary == "reset" and entry.page.effective_pin == "hard"
        return lost

    def finish(self, turn: WorkloadTurn) -> None:
        for page in (*turn.demand, *turn.repeat, *turn.write):
            self.entries[page].used, self.entries[page].loaded = self._now, True
        for page in turn.write:
            self.entries[page].changed = self._now
            self._uncommitted[page] = None
        self._last_demand = turn.demand | dict.fromkeys(turn.repeat, "full")
        self._now += 1

    def candidates(
        self, new: Sequence[str], ahead: Sequence[WorkloadTurn], *, starved: bool = False
    ) -> list[Candidate]:
        """List the pages to offer the planner.

        Only the oracle reads `ahead`. If `starved`, floors are bought too, pins first.
        """
        foreseen: Counter[str] = Counter()
        if self._policy.upgrades_by == "lookahead":
            foreseen.update(page for turn in ahead for page in (*turn.demand, *turn.repeat))
        wanted: dict[str, tuple[Resolution, float]] = {}
        if self._policy.prefetches:
            wanted = {page: (need, _PREFETCH) for page, need in self._last_demand.items()}
        wanted |= dict.fromkeys(new, ("full", _NEW))
        candidates = []
        # Newest first, since a tie goes to the earlier candidate.
        for page, entry in reversed(self.entries.items()):
            score = self._score(entry) + LOOKAHEAD_WEIGHT * foreseen.get(page, 0)
            options = self._options(entry, score, wanted.get(page), starved)
            candidates.append(Candidate(page, options))
        return candidates

    def _score(self, entry: PageState) -> float:
        match self._policy.upgrades_by:
            case None:
                return 0.0
            case "recency":
                return DECAY ** (self._now - entry.changed)
            case "last use":
                return DECAY ** (self._now - entry.used)
            case _:
                return self._weights(entry.page, entry.pin, self._now - entry.used)

    def _options(
        self, entry: PageState, score: float, want: tuple[Resolution, float] | None, starved: bool
    ) -> list[Option]:
        page, resolves = entry.page, self._policy.resolves_pointers
        floor = entry.floor if entry.pin == "hard" or entry.loaded else "pointer"
        sizes = {
            resolution: tokens
            for resolution, tokens in page.tokens.items()
            if RANK[resolution] >= RANK[floor] and (resolves or resolution != "pointer")
        }
        options = [Option(each, tokens, score * _WORTH[each]) for each, tokens in sizes.items()]
        if want:
            options = _favoured(options, page.at_least(want[0]), want[1])
        if floor not in sizes:
            return [ABSENT, *options]
        if starved:
            return [ABSENT, *_favoured(options, floor, _PIN if entry.pin == "hard" else _FLOOR)]
        return options


def _favoured(options: list[Option], target: Resolution, per_token: float) -> list[Option]:
    """Reward every token up to `target`, so that a page too large for it comes as near as fits."""
    most = max(
        (each.tokens for each in options if RANK[each.resolution] <= RANK[target]), default=0
    )
    return [
        Option(resolution, tokens, utility + per_token * (1 + min(tokens, most)))
        for resolution, tokens, utility in options
    ]
