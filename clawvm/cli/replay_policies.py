"""`clawvm replay --policy`: policies side by side."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path

from clawvm.cli.log_view import print_warnings
from clawvm.cli.terminal import console, counted, print_json, print_line, print_table
from clawvm.core.errors import InvalidInputError
from clawvm.replay.policies.engine import PolicyResult, play
from clawvm.replay.policies.files import read_workload
from clawvm.replay.policies.settings import policies_named
from clawvm.replay.policies.weights import WEIGHTS
from clawvm.turn.settings import DEFAULT_BUDGET

METHOD = (
    "A page-in is no fault, but costs a live agent a model call. Reused counts the page-ins that "
    "answered a repeated call; each is a duplicate_tool fault unless its tool may be reused."
)


def compare_policies(
    file: Path, kind: str | None, names: list[str], budget: int | None, weights: str, as_json: bool
) -> None:
    policies = policies_named(names)
    if weights not in WEIGHTS:
        raise InvalidInputError(f"--weights must be {' or '.join(WEIGHTS)}, not {weights!r}.")
    workload = read_workload(file, kind, partial(print_warnings, file))
    budget = budget or workload.budget or DEFAULT_BUDGET
    turns = len(workload.turns)
    print_line(f"Replaying {counted(turns, 'turn')} of {file}", style="dim", stderr=True)
    outcomes = {
        name: play(workload, policy, budget, WEIGHTS[weights]) for name, policy in policies.items()
    }
    if as_json:
        rows = [{"policy": name, **asdict(outcome)} for name, outcome in outcomes.items()]
        run = {"workload": workload.name, "turns": turns, "budget": budget, "weights": weights}
        print_json({**run, "policies": rows})
    else:
        print_line(f"{workload.name}: budget {budget:,}, {weights} weights", style="bold")
        _print_outcomes(outcomes)


def _print_outcomes(outcomes: dict[str, PolicyResult]) -> None:
    rows = []
    for name, each in outcomes.items():
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in each.by_kind.items())
        counts = (each.faults, each.page_ins, each.reused, each.hits, each.alerts)
        rows.append((name, *counts, f"{each.thrash:6.3f}", kinds or None))
    headers = ("policy", "faults", "page-ins", "reused", "hits", "alerts", "thrash", "by kind")
    print_table(headers, rows)
    for name, each in outcomes.items():
        if each.shortfall:
            over = counted(each.shortfall, "token")
            print_line(f"Shortfall under {name}: the floors were up to {over} over the budget.")
    console().print(METHOD, style="dim")
