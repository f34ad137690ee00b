"""What turns cost with ClawVM and without: a session's by turn, and many sessions' by day."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from clawvm.core import events
from clawvm.core.events import Commit
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Report
from clawvm.replay.bills import Bill, bills_of
from clawvm.replay.prices import has_price
from clawvm.replay.savings import ComparedTurn, compare_turns
from clawvm.server.access import Caller
from clawvm.server.inspector import scan
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope

_MOST_PERIODS = 150
_COMMITS_PER_STEP = 5_000
_DAY = 86_400


def by_turn(caller: Caller, session: str, price: str) -> Op[Report]:
    """Bill each of a session's turns, or each run of them if it is long."""
    reach = yield from scan.session_and_memory(caller, session)
    scope = caller.engine.context.scope("session", session)
    commits = yield from scan.commits_in_place(caller.engine.log, scope)

    def report() -> Report:
        turns = _compared(commits, reach, since=0)
        size = math.ceil(len(turns) / _MOST_PERIODS) or 1
        runs = (turns[at : at + size] for at in range(0, len(turns), size))
        periods = [{"first": r[0].turn, "last": r[-1].turn} | _billed(r, price) for r in runs]
        return {"periods": periods, "sum": _billed(turns, price)}

    found: Report = yield Blocking(report)
    return found


def by_day(caller: Caller, user: str | None, days: int, price: str, start: str) -> Op[Report]:
    """Take one step through the sessions, and bill each one's turns on each day, in UTC."""
    today = int(time.time() // _DAY)
    since = (today - days + 1) * _DAY
    reach = yield from scan.tenant_or_user(caller, user, since)
    reach = reach._replace(scopes=[scope for scope in reach.scopes if scope.kind == "session"])
    rows: list[Report] = []

    def bill(scope: Scope, commits: Sequence[Commit]) -> None:
        turns = defaultdict(list)
        for turn in _compared(commits, reach, since):
            turns[time.strftime("%Y-%m-%d", time.gmtime(turn.at))].append(turn)
        rows.extend({"session": scope.id, "day": day} | _billed(turns[day], price) for day in turns)

    def visit(scope: Scope) -> Op[float]:
        commits = yield from scan.commits_in_place(caller.engine.log, scope)
        yield Blocking(partial(bill, scope, commits))
        return len(commits) / _COMMITS_PER_STEP

    step = yield from scan.take_step(reach, start, visit)
    return step | {"rows": rows}


def _compared(commits: Sequence[Commit], reach: scan.Reach, since: float) -> list[ComparedTurn]:
    transcript = Transcript()
    for commit in commits:
        for event in commit.events:
            if isinstance(event, events.SessionOpened | events.Claimed):
                transcript.apply(event, commit.seq)
    return compare_turns(commits, since) if reach.admits(transcript) else []


def _billed(turns: Sequence[ComparedTurn], price: str) -> Report:
    bills = bills_of(turns, price)
    return {
        "turns": len(turns),
        "rounds": sum(turn.whole is None for turn in turns),
        "unpriced": sorted({turn.model for turn in turns if not has_price(turn.model)}),
        "fitted": _figures(bills.fitted),
        "whole": _figures(bills.whole),
    }


def _figures(bill: Bill) -> Report:
    return bill._asdict() | {"dollars": None if bill.dollars is None else float(bill.dollars)}
