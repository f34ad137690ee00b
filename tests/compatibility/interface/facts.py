"""A listing is a set of facts for each public thing. A release may add facts, and drop none.

The exception is a fact that starts with `requires`: it may go, and only a new thing may bring one.
"""

import json
from collections import defaultdict
from pathlib import Path

RELEASED = Path(__file__).with_name("released.json")


def collect(pairs):
    listing = defaultdict(set)
    for thing, fact in pairs:
        listing[thing].add(fact)
    return dict(listing)


def breaks(released, current):
    found = []
    for thing, facts in sorted(released.items()):
        if thing not in current:
            found.append(f"{thing} is gone")
            continue
        lost, new = sorted(facts - current[thing]), sorted(current[thing] - facts)
        found += [f"{thing} no longer: {fact}" for fact in lost if not _is_demand(fact)]
        found += [f"{thing} now {fact}" for fact in new if _is_demand(fact)]
    return found


def extended(released, current):
    return {thing: released.get(thing, set()) | facts for thing, facts in current.items()}


def read(path):
    stored = json.loads(path.read_text()) if path.exists() else {}
    return {thing: set(facts) for thing, facts in stored.items()}


def write(path, listing):
    lines = (
        f"{json.dumps(thing)}: {json.dumps(sorted(listing[thing]))}" for thing in sorted(listing)
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _is_demand(fact):
    return fact.startswith("requires ")
