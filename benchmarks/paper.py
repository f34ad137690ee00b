"""The paper's evaluation: policies, ablations and adversarial loads, or policies on transcripts.

`clawvm.replay.policies` plays each workload by these rules:

- A request is planned before the turn's demands are known. Floors come first, then new pages, then
  what the previous turn demanded, then upgrades.
- A demand is a hit if the request holds the page at the resolution needed. It is a page-in if the
  request holds a pointer and the policy resolves pointers. Otherwise it is a `refetch`.
- A repeated call whose result was evicted is a `duplicate_tool`. With pointers it is a page-in,
  counted as `reused`, which a live session allows only for a reusable tool.
- Without pins, a rule keeps its floor until a compaction. It returns when it is next used, at a
  reset, or as an upgrade. Each request that lacks it is a fault.
- If the floors do not fit, the shortfall is reported and the run goes on with what fits.
- No policy changes lookups, so `silent_recall` does not arise.

We read the "recency" of the paper's hybrid as last change. Read as last use, it has fewer faults.
The two retrieval policies make no upgrades, so a larger budget does not help them. Without faults,
thrash counts only repeats of results that are still in the request, so the oracle scores worst on
it.

In a transcript each message is a page, and a fact in a call is a demand on the newest result that
has it. Only results are demanded, whereas the tuned weights favour the user's words. A live repack
also keeps identifiers and source lines, which is not modelled here.
"""

from __future__ import annotations

import argparse
import importlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean, median
from typing import Any

from clawvm import ClawVMError
from clawvm.cli.terminal import print_line, print_table
from clawvm.replay.policies.engine import play
from clawvm.replay.policies.files import read_workload, workload_text
from clawvm.replay.policies.generators import ADVERSARIAL, BUDGETS, FAMILIES
from clawvm.replay.policies.settings import ABLATIONS, POLICIES, Policy
from clawvm.replay.policies.weights import WEIGHTS, Weights
from clawvm.replay.policies.workload import Workload
from clawvm.turn.settings import DEFAULT_BUDGET

ABLATION_BUDGET = 180
JSON_KEYS = ("workload", "budget", "policy", "faults", "thrash")

Row = dict[str, Any]


def measure(
    workloads: Sequence[Workload],
    policies: Mapping[str, Policy],
    weights: Weights,
    budgets: Sequence[int] = (),
) -> list[Row]:
    """Without `budgets`, each workload gets its own."""
    return [
        {"workload": workload.name, "budget": budget, "policy": name}
        | asdict(play(workload, policy, budget, weights))
        for workload in workloads
        for budget in budgets or [workload.budget or DEFAULT_BUDGET]
        for name, policy in policies.items()
    ]


def main() -> None:
    summary = __doc__.partition("\n")[0]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=summary)
    parser.add_argument("files", nargs="*", type=Path, help="transcripts, or folders of them")
    parser.add_argument("--json", action="store_true", help="one row a line, in place of tables")
    parser.add_argument("--weights", choices=WEIGHTS, help="default: paper; for files, tuned")
    parser.add_argument(
        "--budget", type=int, help=f"for files; default: a workload's own, or {DEFAULT_BUDGET}"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the generated workloads")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw the plots there")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write the workloads there")
    arguments = parser.parse_args()
    if arguments.budget is not None and (arguments.budget < 1 or not arguments.files):
        parser.error("--budget takes a positive number, and needs files")
    if arguments.files and (arguments.plots or arguments.save):
        parser.error("--plots and --save are for the generated workloads")
    try:
        (_recorded if arguments.files else _generated)(arguments)
    except (ClawVMError, OSError) as error:
        parser.error(str(error))


def _generated(arguments: argparse.Namespace) -> None:
    weights = WEIGHTS[arguments.weights or "paper"]
    families = [generate(arguments.seed) for generate in FAMILIES]
    loads = [generate(arguments.seed) for generate in ADVERSARIAL]
    rows = measure(families, POLICIES, weights, BUDGETS)
    ablated = measure(
        families, {"clawvm": POLICIES["clawvm"], **ABLATIONS}, weights, [ABLATION_BUDGET]
    )
    if arguments.json:
        _print_lines(rows)
    else:
        _print_means(rows)
        _print_totals(f"Ablations: totals over the families at {ABLATION_BUDGET}", ablated)
        for load in loads:
            _print_totals(f"{load.name} at {load.budget}", measure([load], POLICIES, weights))
    if arguments.save:
        arguments.save.mkdir(parents=True, exist_ok=True)
        for workload in (*families, *loads):
            (arguments.save / f"{workload.name}.jsonl").write_text(workload_text(workload), "utf-8")
    if arguments.plots:
        # Imported late: nothing else here needs matplotlib.
        importlib.import_module("benchmarks.paper_plots").draw(rows, ablated, arguments.plots)


def _recorded(arguments: argparse.Namespace) -> None:
    paths = [
        path
        for given in arguments.files
        for path in (sorted(given.glob("*.json*")) if given.is_dir() else [given])
    ]
    if not paths:
        raise FileNotFoundError("found no .json or .jsonl file")
    weights, budgets = (
        WEIGHTS[arguments.weights or "tuned"],
        [arguments.budget] if arguments.budget else [],
    )
    workloads = list(map(read_workload, paths))
    rows = measure(workloads, POLICIES, weights, budgets)
    if arguments.json:
        _print_lines(rows, (*JSON_KEYS, "page_ins", "shortfall"))
        return
    turns = sum(len(workload.turns) for workload in workloads)
    _print_totals(f"Totals over {len(paths)} files, {turns:,} turns", rows)
    _heading("Medians per file")
    print_table(
        ("policy", "faults", "page-ins"),
        [
            (name, *(f"{median(row[key] for row in own):7.1f}" for key in ("faults", "page_ins")))
            for name, own in _by_policy(rows).items()
        ],
    )


def _print_lines(rows: Sequence[Row], keys: Sequence[str] = JSON_KEYS) -> None:
    for row in rows:
        print(json.dumps({key: row[key] for key in keys}))


def _print_means(rows: Sequence[Row]) -> None:
    _heading(f"Means over {len(FAMILIES)} families and {len(BUDGETS)} budgets")
    table = []
    for name, own in _by_policy(rows).items():
        faults, page_ins, thrash = (
            mean(row[key] for row in own) for key in ("faults", "page_ins", "thrash")
        )
        table.append((name, f"{faults:6.1f}", f"{page_ins:8.1f}", f"{thrash:6.3f}"))
    print_table(("policy", "faults", "page-ins", "thrash"), table)


def _print_totals(title: str, rows: Sequence[Row]) -> None:
    _heading(title)
    keys = ("faults", "page_ins", "reused", "hits")
    print_table(
        ("policy", "faults", "page-ins", "reused", "hits", "shortfall"),
        [
            (
                name,
                *(sum(row[key] for row in own) for key in keys),
                max(r["shortfall"] for r in own),
            )
            for name, own in _by_policy(rows).items()
        ],
    )


def _by_policy(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["policy"], []).append(row)
    return groups


def _heading(text: str) -> None:
    print_line()
    print_line(text, style="bold")


if __name__ == "__main__":
    main()
