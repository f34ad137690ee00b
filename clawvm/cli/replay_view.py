"""A replay's report, for people."""

from __future__ import annotations

from collections import Counter

from clawvm.cli import log_view
from clawvm.cli.chart import token_chart
from clawvm.cli.terminal import console, counted, print_line, print_table
from clawvm.replay.cost import CACHED_PRICE, UNCACHED_PRICE
from clawvm.replay.report import Report

MOST_LISTED = 8
RESOLUTIONS = ("compressed", "structured", "pointer")
STRATEGIES = {
    "clawvm": "ClawVM",
    "harness": "as recorded",
    "everything": "send everything",
    "truncation": "plain truncation",
}
COST_METHOD = (
    f"Cost is in tokens at the base input price: {CACHED_PRICE} for each token of the prefix "
    f"shared with the previous request, {UNCACHED_PRICE} for the rest. Tokens are counted with "
    "o200k_base. A recorded agent cannot page anything in; a live one would add those calls."
)
TRUNCATION = "Truncation keeps the leading system messages and the newest that fit."


def print_report(report: Report) -> None:
    size = f"{counted(report.messages, 'message')}, {counted(len(report.turns), 'turn')}"
    log_view.print_unread(report.unknown_records, report.left_out)
    if not report.turns:
        print_line(f"{size}: no assistant message follows another message, so nothing was sent.")
        return
    heading(f"Tokens per turn: {size}, budget {report.budget:,}")
    output = console()
    output.print(token_chart(report.turns, report.budget, output.width))
    print_line()
    repacks = [turn.turn for turn in report.turns if turn.repack]
    print_line(f"Repacks: {_at_turns(repacks)}")
    _print_faults(report)
    _print_paged_out(report)
    if report.harness:
        _print_harness(report)
    _print_cost(report)


def heading(text: str) -> None:
    print_line()
    print_line(text, style="bold")


def _at_turns(turns: list[int]) -> str:
    if not turns:
        return "none"
    listed = ", ".join(map(str, turns[:MOST_LISTED])) + (", ..." if turns[MOST_LISTED:] else "")
    return f"{len(turns):,}, at turn{'s' if turns[1:] else ''} {listed}"


def _print_faults(report: Report) -> None:
    faults = [(turn.turn, fault.kind) for turn in report.turns for fault in turn.faults]
    print_line(f"Faults: {f'{len(faults):,}' if faults else 'none'}")
    for kind, _ in Counter(kind for _, kind in faults).most_common():
        print_line(f"  {kind}: {_at_turns([turn for turn, each in faults if each == kind])}")


def _print_paged_out(report: Report) -> None:
    if not report.paged_out:
        print_line("Paged out: nothing; the last request held every message in full")
        return
    heading(f"Paged out by the last turn: {counted(len(report.paged_out), 'page')}")
    rows = []
    for resolution in RESOLUTIONS:
        if pages := [page for page in report.paged_out if page["resolution"] == resolution]:
            largest = max(pages, key=lambda page: page["tokens"])
            about = f"{largest['tool'] or largest['role']}, {largest['tokens']:,}"
            tokens, sent = (sum(page[key] for page in pages) for key in ("tokens", "sent_tokens"))
            rows.append((resolution, len(pages), tokens, sent, f"{largest['page']} ({about})"))
    print_table(("resolution", "pages", "tokens", "sent", "largest"), rows)


def _print_harness(report: Report) -> None:
    heading(f"Compactions by {report.harness}: {len(report.compactions) or 'none'}")
    if report.compactions:
        log_view.print_compactions(report.compactions)
    log_view.print_facts(report.facts)
    console().print(log_view.METHOD, style="dim")


def _print_cost(report: Report) -> None:
    heading("Estimated input cost")
    ours = report.usage["clawvm"].cost
    print_table(
        ("strategy", "cost", "ratio", "tokens", "cached", "largest request", "over budget"),
        [
            (
                STRATEGIES[name],
                usage.cost,
                f"{usage.cost / ours:4.2f}x",
                usage.tokens,
                f"{usage.cached_tokens / max(1, usage.tokens):6.1%}",
                usage.peak_tokens,
                usage.over_budget,
            )
            for name, usage in report.usage.items()
            if report.harness or name != "harness"
        ],
    )
    console().print(f"{COST_METHOD} {TRUNCATION}", style="dim")
