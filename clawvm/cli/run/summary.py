"""What `clawvm run` says when the agent has ended. Standard output stays the agent's."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from clawvm.cli.terminal import counted, print_line
from clawvm.core.environment import Environment
from clawvm.core.errors import BudgetError
from clawvm.engine.engine import SyncEngine
from clawvm.engine.inspection import Inspector
from clawvm.replay.bills import Bill, bills_of
from clawvm.replay.savings import ComparedTurn, compare_turns
from clawvm.server.private_proxy import PrivateProxy

_say = partial(print_line, stderr=True)


def print_summary(engine: SyncEngine, proxy: PrivateProxy, *, has_url: bool) -> None:
    """Print this run's turns, tokens and cost, and the command that opens the inspector."""
    inspector, sessions = Inspector(engine), proxy.sessions
    turns = {name: compare_turns(inspector.commits(name), at) for name, at in sessions.items()}
    everything = [turn for each in turns.values() for turn in each]
    if everything:
        _say(f"ClawVM: {counted(len(everything), 'turn')} in {counted(len(turns), 'session')}.")
        _print_costs(everything)
    else:
        _say("ClawVM fitted no requests.")
    for cause, number in proxy.unfitted.items():
        _say(f"  {counted(number, 'request')} passed through unfitted, because of {cause}.")
    for code, detail in proxy.failures.items():
        advice = ", so try a larger --budget" if code == BudgetError.code else ""
        _say(f"  A request failed{advice}. {detail}")
    if everything:
        # A side call, as for a title, has a small session of its own.
        main = max(turns, key=lambda name: sum(turn.fitted.tokens for turn in turns[name]))
        command = ["clawvm", "serve", "--open", main]
        if engine.namespace != Environment.read().namespace:
            command += ["--namespace", engine.namespace]
        # The URL may hold a password.
        _say(f"To see each request: {shlex.join(command)}{' --url URL' if has_url else ''}")


def _print_costs(turns: Sequence[ComparedTurn]) -> None:
    bills = bills_of(turns)
    for label, bill in ("With ClawVM", bills.fitted), ("Sending everything", bills.whole):
        _say(f"  {label + ':':<20}{_describe(bill)}")


def _describe(bill: Bill) -> str:
    cost = f"{bill.cost:,} uncached tokens' worth" if bill.dollars is None else _money(bill.dollars)
    return f"{bill.tokens:,} input tokens, at most {bill.peak_tokens:,} at once, about {cost}"


def _money(dollars: Decimal) -> str:
    return f"${dollars:,.2f}" if dollars >= Decimal("0.1") else f"${dollars:.4f}"
