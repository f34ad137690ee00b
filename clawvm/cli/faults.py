"""`clawvm faults`."""

from __future__ import annotations

from collections import Counter
from typing import Annotated, get_args

import typer

from clawvm.cli.connection import connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, Url
from clawvm.cli.terminal import counted, print_json, print_line, print_table
from clawvm.core.faults import FaultKind
from clawvm.core.observer import thrash
from clawvm.engine import checks
from clawvm.engine.inspection import Inspector
from clawvm.engine.placements import Report

commands = typer.Typer()


@commands.command()
def faults(
    session: Annotated[
        str | None, typer.Argument(metavar="[SESSION]", help="Default: every session.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="Show only this kind.")
    ] = None,
    turn: Annotated[
        int | None, typer.Option("--turn", metavar="N", help="Show only this turn.")
    ] = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Show memory faults, each with its page and cause, and each session's thrash."""
    if kind is not None:
        checks.one_of("--kind", kind := kind.lower().replace("-", "_"), get_args(FaultKind))
    with connect(url, namespace) as engine:
        inspector = Inspector(engine)
        names = [row["session"] for row in inspector.sessions()] if session is None else [session]
        reports = [_report(inspector, name, kind, turn) for name in names]
    if as_json:
        print_json(reports)
        return
    totals = ("turns", "alerts", "hits", "page_ins")
    print_table(
        ("session", "faults", *(key.replace("_", "-") for key in totals), "thrash"),
        (
            (r["session"], len(r["faults"]), *map(r.get, totals), f"{r['thrash']:.3f}")
            for r in reports
        ),
    )
    found = [(r["session"], *fault.values()) for r in reports for fault in r["faults"]]
    print_line()
    if found:
        print_table(("session", "turn", "kind", "page", "cause"), found)
    print_line(f"{counted(len(found), 'fault')}.")


def _report(inspector: Inspector, session: str, kind: str | None, turn: int | None) -> Report:
    """Report a session's faults. The totals cover all of them, however the list is narrowed."""
    totals, found = Counter[str](), []
    for event in inspector.log(session):
        if event["event"] == "paged_in":
            totals["page_ins"] += 1
        elif event["event"] == "turn_taken":
            totals.update(turns=1, alerts=event.get("alerts", 0), hits=event.get("hits", 0))
            found += [{"turn": event["turn"], **fault} for fault in event.get("faults", ())]
    return {
        "session": session,
        **{key: totals[key] for key in ("turns", "alerts", "hits", "page_ins")},
        "thrash": thrash(len(found), totals["alerts"], totals["hits"]),
        "faults": [f for f in found if kind in (None, f["kind"]) and turn in (None, f["turn"])],
    }
