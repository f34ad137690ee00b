"""Play rounds and check them. The docstring of tests/chaos explains the options."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from . import faults
from .checker import LOSSES, check, totals_of
from .rounds import DURABILITIES, TOPOLOGIES, Round


def seeds(text):
    first, _, last = text.partition("-")
    if not (chosen := range(int(first), int(last or first) + 1)):
        raise ValueError(text)
    return chosen


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seeds", type=seeds, default="1", help="one, or a range such as 1-20")
    parser.add_argument("--topology", nargs="+", choices=TOPOLOGIES, default=list(TOPOLOGIES))
    parser.add_argument("--durability", choices=DURABILITIES, default="strict")
    parser.add_argument("--faults", nargs="+", choices=[faults.DROP_REPLIES, *faults.BY_NAME])
    options = parser.parse_args()
    for topology in options.topology:
        if unfit := set(options.faults or ()) - set(faults.USUAL[topology]):
            parser.error(f"the {topology} topology has no fault {', '.join(sorted(unfit))}")
    failed = 0
    for topology in options.topology:
        totals, chosen = Counter(), tuple(options.faults or faults.USUAL[topology])
        for seed in options.seeds:
            round_ = Round(
                seed=seed, topology=topology, durability=options.durability, faults=chosen
            )
            totals.update(play(round_))
        print(f"{topology}, {options.durability}, in all: {listed(totals)}\n", flush=True)
        failed += totals["failed"]
    return 1 if failed else 0


def play(round_):
    folder, started = Path(tempfile.mkdtemp(prefix="clawvm-chaos-")), time.monotonic()
    totals, injected = Counter(), Counter()
    try:
        record = round_.play(folder)
    except Exception:
        problems = [traceback.format_exc()]
    else:
        found, allowed = check(record), () if round_.durability == "strict" else LOSSES
        problems = [f"{kind}: {detail}" for kind, detail in found if kind not in allowed]
        totals, injected = totals_of(record), Counter(record["injected"])
        totals.update(kind for kind, _ in found)
    outcome = "failed" if problems else "passed"
    seconds = time.monotonic() - started
    print(f"{round_.topology} seed {round_.seed} {outcome} in {seconds:.0f} s: {listed(totals)}")
    if problems:
        print(*problems[:10], f"The record is in {folder}.", sep="\n")
    else:
        shutil.rmtree(folder)
    sys.stdout.flush()
    return Counter({outcome: 1}) + totals + injected


def listed(counts):
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())


if __name__ == "__main__":
    sys.exit(main())
