"""Play a workload under a policy: the planner lays out each request, and the observer judges it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clawvm.core.errors import BudgetError
from clawvm.core.observer import Observer
from clawvm.core.pages import Resolution
from clawvm.core.planner import Candidate, plan
from clawvm.replay.policies.harness import ABSENT, Harness
from clawvm.replay.policies.settings import Policy
from clawvm.replay.policies.weights import LOOKAHEAD_TURNS, Weights, tuned
from clawvm.replay.policies.workload import RANK, Workload, WorkloadTurn

Planner = Callable[[Sequence[Candidate], int], list[int]]


@dataclass(frozen=True, kw_only=True)
class PolicyResult:
    """What a policy came to. Its fields are keys of `clawvm replay --policy NAME --json`."""

    faults: int
    by_kind: dict[str, int]
    page_ins: int
    reused: int
    """The page-ins that answered a repeated call, whose result had been evicted."""
    hits: int
    alerts: int
    thrash: float
    shortfall: int
    """The most tokens by which a turn's floors exceeded the budget."""
    peak_tokens: int


def play(
    workload: Workload,
    policy: Policy,
    budget: int,
    weights: Weights = tuned,
    planner: Planner = plan,
) -> PolicyResult:
    """Play a workload under a policy. A benchmark or a test may wrap `planner`."""
    run = _PolicyRun(policy, budget, planner)
    pages = {page.page: page for page in workload.pages}
    arriving = {page for turn in workload.turns for page in turn.new}
    known = [page for page in workload.pages if page.page not in arriving]
    harnesses = {turn.session: Harness(policy, weights) for turn in workload.turns}
    for session, harness in harnesses.items():
        harness.add(page for page in known if page.session in (None, session))
    for number, turn in enumerate(workload.turns):
        if turn.boundary:
            run.observer.boundary(turn.boundary, harnesses[turn.session].cross(turn.boundary))
        for session, harness in harnesses.items():
            harness.add(pages[page] for page in turn.new if pages[page].session in (None, session))
        # The agent acts after the request, so this turn's demands are the first that lie ahead.
        run.take(harnesses[turn.session], turn, workload.turns[number : number + LOOKAHEAD_TURNS])
    return run.outcome()


class _PolicyRun:
    def __init__(self, policy: Policy, budget: int, planner: Planner) -> None:
        self._policy, self._budget, self._planner = policy, budget, planner
        self.observer = Observer()
        self._reused = self._shortfall = self._peak_tokens = 0

    def take(self, harness: Harness, turn: WorkloadTurn, ahead: Sequence[WorkloadTurn]) -> None:
        layout = self._lay_out(harness, turn, [t for t in ahead if t.session == turn.session])
        entries, observer = harness.entries, self.observer

        def holds(page: str, resolution: Resolution) -> bool:
            return page in layout and RANK[layout[page]] >= RANK[resolution]

        def reachable(page: str) -> bool:
            return self._policy.resolves_pointers and page in layout

        # By the workload's pins, whether or not the policy honours them.
        pinned = [entry for entry in entries.values() if entry.page.effective_pin == "hard"]
        need = sum(entry.page.tokens[entry.floor] for entry in pinned)
        self._shortfall = max(self._shortfall, need - self._budget)
        observer.request(
            [(entry.page.page, entry.page.type) for entry in pinned],
            lambda page: holds(page, entries[page].floor),
            turn.boundary,
        )
        for page, resolution in turn.demand.items():
            observer.demand(page, resident=holds(page, resolution), paged_in=reachable(page))
        for page in turn.repeat:
            if not holds(page, "full") and reachable(page):
                self._reused += 1
                observer.demand(page, resident=False, paged_in=True)
            else:
                observer.repeat(page, resident=holds(page, "full"))
        harness.finish(turn)

    def _lay_out(
        self, harness: Harness, turn: WorkloadTurn, ahead: Sequence[WorkloadTurn]
    ) -> dict[str, Resolution]:
        candidates = harness.candidates(turn.new, ahead)
        try:
            levels = self._planner(candidates, self._budget)
        except BudgetError as error:
            # A live session would stop here. Playing on shows what the shortfall costs.
            self._shortfall = max(self._shortfall, error.shortfall)
            candidates = harness.candidates(turn.new, ahead, starved=True)
            levels = self._planner(candidates, self._budget)
        chosen = {page: options[n] for (page, options), n in zip(candidates, levels, strict=True)}
        self._peak_tokens = max(self._peak_tokens, sum(each.tokens for each in chosen.values()))
        self._shortfall = max(self._shortfall, self._peak_tokens - self._budget)
        return {page: option.resolution for page, option in chosen.items() if option is not ABSENT}

    def outcome(self) -> PolicyResult:
        observer = self.observer
        return PolicyResult(
            faults=len(observer.faults),
            by_kind=dict(Counter(fault.kind for fault in observer.faults).most_common()),
            page_ins=observer.page_ins,
            reused=self._reused,
            hits=observer.hits,
            alerts=observer.alerts,
            thrash=round(observer.thrash, 3),
            shortfall=self._shortfall,
            peak_tokens=self._peak_tokens,
        )
