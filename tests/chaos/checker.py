"""Judges a round's record. It reads no store, and knows nothing of logs, guards or layouts.

An acknowledged write must be in the final state once, a refused one never, and one whose answer
never came at most once. Whatever began after an acknowledgement must see that write.

The final state is what a new client reads once all snapshots are deleted. A round also fails for:

- part of a transaction, in the end or in any read, or a lost increment;
- a request over its budget, without its floors, or with a call parted from its result;
- a turn number given to two requests, or a sampled turn that `prompt_at` rebuilds differently;
- an erased secret that is still stored, in Redis or in the bucket;
- a client whose page table differs from another's, or a finding of `clawvm verify`;
- a planned fault that never struck, or no acknowledged write, turn or worker's commit.

Under a weaker durability, the kinds in `LOSSES` are counted instead.
"""

import json
from collections import Counter
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from tests.support.contract import apart, assert_contract, assert_sendable, is_whole, shown, text_of

from . import diaries
from .workload import AGENTS, BUDGET, SESSIONS, TEAM_OPENING, TEAM_RULE, history_of

# What weaker settings may cause. Anything else is a bug under every setting.
LOSSES = {"lost write", "lost turn", "lost erasure", "stale read"}

_PAGES = {
    "transaction": ("left", "right"),
    "stage": ("left", "right"),
    "append": ("notes",),
    "rule": ("rules",),
    "increment": ("counter",),
    "say": ("replies", "asks"),
}
_TURNS = ("turn", "team_turn")


class Violation(NamedTuple):
    kind: str
    detail: str


@dataclass
class Operation:
    id: str
    kind: str
    agent: str
    scope: str
    began: float
    session: str | None = None
    steps: int = 0
    target: str = ""
    whole: bool = False
    ended: float = float("inf")
    result: dict | None = None

    @property
    def wrote(self):
        return self.kind in _PAGES and self.result == {}

    @property
    def place(self):
        return "team" if self.kind == "say" else self.scope


def operations_of(record):
    found = {}
    for entry in record["journal"]:
        if entry["event"] == "begin":
            found.setdefault(entry["op"]["id"], Operation(**entry["op"], began=entry["at"]))
        elif entry["event"] == "acknowledged":
            found[entry["id"]].ended, found[entry["id"]].result = entry["at"], entry["result"]
    return list(found.values())


def totals_of(record):
    operations = operations_of(record)
    return Counter(
        writes=sum(op.wrote for op in operations),
        turns=sum(op.kind in _TURNS and op.result is not None for op in operations),
        unanswered=sum(op.kind in _PAGES and op.result is None for op in operations),
        erasures=sum(op.kind == "forget" and op.result is not None for op in operations),
        remembered=sum(bool(op.result and op.result.get("shown")) for op in operations),
        checkpoints=record["workers"]["checkpoints"],
        errors=sum(entry["event"] == "failed" for entry in record["journal"]),
        worker_commits=record["workers"]["commits"],
    )


def check(record):
    operations = operations_of(record)
    checks = (_exercise, _writes, _counters, _reads, _requests, _turns, _histories, _agreement)
    checks += (partial(diaries.check, owners=AGENTS),)
    return [Violation(*found) for each in checks for found in each(record, operations)]


def _exercise(record, _):
    """A round in which nothing happened proves nothing."""
    if not record["injected"]:
        yield "idle run", "no fault was injected"
    for fault in set(record["planned"]) - set(record["injected"]):
        yield "idle run", f"{fault} never struck"
    totals, workers = totals_of(record), record["workers"]
    for what in (
        "writes",
        "turns",
        "erasures",
        "remembered",
        *["worker_commits", "checkpoints"] * bool(workers["started"]),
    ):
        if not totals[what]:
            yield "idle run", f"there were no {what}"


def _ids_in(text):
    return [line.removeprefix("Obey ") for line in text.splitlines()]


def _stored(final):
    """How often each id is on each page of each place."""
    stored = Counter()
    for scope, pages in final["pages"].items():
        for page in pages.keys() - {"counter"}:
            stored.update((scope, page, name) for name in _ids_in(pages[page]))
        stored.update((scope, "counter", each["by"]) for each in final["counters"][scope][1:])
    for message in final["histories"]["team"]:
        page, name = "asks" if message["role"] == "user" else "replies", text_of(message)
        if message not in TEAM_OPENING:
            stored["team", page, name.partition("\n")[0]] += 1
    return stored


def _writes(record, operations):
    stored = _stored(record["final"])
    for op in (op for op in operations if op.kind in _PAGES):
        copies = [stored.pop((op.place, page, op.id), 0) for page in _PAGES[op.kind]]
        about = f"{op.kind} {op.id} in {op.place}: {copies} copies"
        if max(copies) > 1:
            yield "doubled write", about
        if min(copies) != max(copies):
            yield "partial transaction", about
        if op.wrote and not any(copies):
            yield "lost write", about
        if op.result and any(copies):
            yield "refused write stored", about
    for place, page, name in stored:
        yield "stray write", f"nobody wrote {name!r} to {page} in {place}"


def _counters(record, _):
    for scope, versions in record["final"]["counters"].items():
        for expected, version in enumerate(versions):
            if version["count"] != expected:
                yield "lost update", f"increment {expected} of {scope} gave {version}"
                break


def _before(operations, op, kinds, places):
    wrote = (each for each in operations if each.wrote and each.ended < op.began)
    return [each for each in wrote if each.kind in kinds and each.place in places]


def _reads(_, operations):
    for op in (op for op in operations if op.kind == "read" and op.result):
        pages = op.result["pages"]
        if pages.get("left") != pages.get("right"):
            yield "partial transaction", f"read {op.id} saw half of one"
        seen = {name for page in pages.keys() - {"counter"} for name in _ids_in(pages[page])}
        earlier = _before(operations, op, ("transaction", "append", "rule"), [op.scope])
        if missed := [each.id for each in earlier if each.id not in seen]:
            yield "stale read", f"read {op.id} missed {missed[:5]}"
        increments = _before(operations, op, ["increment"], [op.scope])
        if pages.get("counter", {"count": 0})["count"] < len(increments):
            yield "stale read", f"read {op.id} missed an increment"


def _requests(record, operations):
    for op in (op for op in operations if op.kind in _TURNS and op.result):
        request, about = op.result["request"], f"turn {op.result['turn']} of {op.session} ({op.id})"
        prompt = SimpleNamespace(request=request, tokens=op.result["tokens"], **request)
        try:
            if op.kind == "turn":
                assert_contract(prompt, history_of(op.steps), BUDGET)
            else:
                assert_sendable(prompt, BUDGET)
        except AssertionError as error:
            yield "broken contract", f"{about}, of {prompt.tokens} tokens: {error}"
        if faults := op.result["faults"]:
            yield "broken contract", f"{about} reports {faults}"
        if missed := _floors_missed(op, prompt.messages, operations):
            yield "stale read", f"{about} lacks {missed[:5]}"


def _turns(record, operations):
    """A turn's number stands for one request, to every replica and ever after."""
    meant = {
        (s, int(n)): each for s, turns in record["requests"].items() for n, each in turns.items()
    }
    turns = (op for op in operations if op.kind in _TURNS and op.result)
    for op in sorted(turns, key=lambda op: -op.ended):
        turn, request = op.result["turn"], op.result["request"]
        if json.dumps(meant.setdefault((op.session, turn), request)) != json.dumps(request):
            yield "lost turn", f"turn {turn} of {op.session} is no longer what {op.id} was sent"


def _floors_missed(op, messages, operations):
    text = shown(messages)
    rules = _before(operations, op, ["rule"], ["shared", SESSIONS[op.session]])
    missed = [f"rule {each.id}" for each in rules if f"Obey {each.id}" not in text]
    if op.kind == "team_turn":
        missed += [] if is_whole(TEAM_RULE, messages) else ["the system message"]
        # The latest ask is one that no other is known to have followed before this turn began.
        said = _before(operations, op, ["say"], ["team"])
        latest = max((each.began for each in said), default=0)
        possible = {each.id for each in operations if each.kind == "say" and each.ended > latest}
        if said and not possible & set(map(text_of, apart(messages))):
            missed.append("the latest ask")
    return missed


def _histories(record, operations):
    latest = {op.session: op for op in operations if op.kind == "turn" and op.result}
    for session, op in latest.items():
        stored, sent = record["final"]["histories"][session], history_of(op.steps)
        if stored != sent:
            kind = "lost turn" if stored == sent[: len(stored)] else "wrong history"
            yield kind, f"{session} holds {len(stored)} messages, and was sent {len(sent)}"


def _agreement(record, _):
    for name, view in record["views"].items():
        for part, expected in record["final"].items():
            if differing := [key for key in expected if view[part][key] != expected[key]]:
                yield "replicas disagree", f"{name} has other {part} for {differing}"
    for problem in record["damage"]:
        yield "damage", problem
