"""`clawvm replay FOLDER`."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from clawvm.cli import log_view, replay_view
from clawvm.cli.terminal import console, counted, print_json, print_line, print_table
from clawvm.core.errors import InvalidInputError
from clawvm.engine.engine import SyncEngine
from clawvm.replay.cost import CostTotals
from clawvm.replay.folders import FolderReport

MOST_NAMED = 3


def replay_folder(
    engine: SyncEngine, folder: Path, budget: int, kind: str | None, as_json: bool
) -> None:
    report = FolderReport(folder=folder, budget=budget)
    paths = list(report.candidates())
    for number, path in enumerate(paths, 1):
        print_line(f"Replaying {number:,} of {len(paths):,}: {path}", style="dim", stderr=True)
        report.replay(engine, path, kind)
    for name, session in report.sessions.items():
        log_view.print_warnings(folder / name, session.warnings)
    for error in report.failed.values():
        print_line(f"Error: {error}", style="red", stderr=True)
    if not report.sessions:
        files = counted(len(report.skipped) + len(report.failed), "file")
        raise InvalidInputError(f"{folder} holds no session that can be replayed, in {files}.")
    if as_json:
        print_json(_as_json(report))
    else:
        _print_report(report)
    if report.failed:
        raise typer.Exit(1)


def _as_json(report: FolderReport) -> dict[str, Any]:
    sessions = [{"file": name, **asdict(each)} for name, each in report.sessions.items()]
    return {
        "budget": report.budget,
        "sessions": [
            {key: value for key, value in each.items() if key not in ("session", "paged_out")}
            for each in sessions
        ],
        "total": asdict(report.total()),
        "skipped": report.skipped,
        "failed": report.failed,
    }


def _print_report(report: FolderReport) -> None:
    total = report.total()
    replay_view.heading(f"{counted(total.sessions, 'session')} at budget {report.budget:,}")
    rows = []
    for name, each in report.sessions.items():
        dropped = sum(len(compacted.dropped) for compacted in each.compactions)
        rows.append((len(each.turns), len(each.compactions), dropped, *_sides(each.usage), name))
    rows.append((total.turns, total.compactions, total.dropped, *_sides(total.usage), "total"))
    sides = ("tokens", "with ClawVM", "cost", "with ClawVM")
    print_table(("turns", "compactions", "dropped", *sides, "file"), rows)
    for name, each in report.sessions.items():
        if each.compactions:
            replay_view.heading(f"Compactions in {name}")
            log_view.print_compactions(each.compactions)
    log_view.print_facts(total.facts)
    print_line()
    _print_unread(report)
    console().print(f"{replay_view.COST_METHOD} {log_view.METHOD}", style="dim")
    print_line("Nothing was stored. Replay one file to keep its session and look into it.")


def _sides(usage: dict[str, CostTotals]) -> tuple[int, int, int, int]:
    theirs, ours = usage["harness"], usage["clawvm"]
    return theirs.tokens, ours.tokens, theirs.cost, ours.cost


def _print_unread(report: FolderReport) -> None:
    unknown: Counter[str] = Counter()
    left_out: Counter[str] = Counter()
    for each in report.sessions.values():
        unknown.update(each.unknown_records)
        left_out.update(each.left_out)
    log_view.print_unread(unknown, left_out)
    by_reason = defaultdict(list)
    for name, why in report.skipped.items():
        by_reason[why].append(name)
    for why, names in by_reason.items():
        listed = ", ".join(names[:MOST_NAMED]) + (", ..." if names[MOST_NAMED:] else "")
        print_line(f"Skipped {counted(len(names), 'file')} ({why}): {listed}")
    if report.failed:
        files = counted(len(report.failed), "file")
        print_line(
            f"Failed, and not in the total: {files}: {', '.join(report.failed)}", style="red"
        )
