"""What reading a harness's log found, and what its compactions dropped, for people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from clawvm.cli.terminal import counted, print_line, print_table
from clawvm.replay.comparison import CompactionLoss, Facts

EXAMPLES = 3
EXAMPLE_CHARS = 80
KINDS = {"identifiers": "name", "lines": "line", "messages": "user message"}
METHOD = (
    "Needed facts are the names and lines that a reply's calls took from earlier in the session, "
    "and the user's earlier short messages, matched by exact text. Replies were written from "
    "the harness's context, which favours it; what ClawVM did not send can be paged in. "
    "After a compaction the harness "
    "is taken to hold its summary and what the log says that it kept. What a log omits, such as "
    "tool schemas, is missing on both sides."
)


def print_warnings(file: Path, warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_line(f"Warning: {file}: {warning}.", style="yellow", stderr=True)


def print_unread(unknown: Mapping[str, int], left_out: Mapping[str, int]) -> None:
    if unknown:
        print_line(f"Skipped {counted(sum(unknown.values()), 'unknown record')}: {_by(unknown)}")
    if left_out:
        records = counted(sum(left_out.values()), "record")
        print_line(f"Left out {records} off the final conversation: {_by(left_out)}")


def print_compactions(compactions: Sequence[CompactionLoss]) -> None:
    headers = ("turn", "line", "tokens before", "after", "dropped, then needed", "came back")
    print_table(
        (*headers, "ClawVM held"),
        (
            (
                *(each.turn, each.line, each.tokens_before, each.tokens_after, len(each.dropped)),
                sum(fact.came_back for fact in each.dropped),
                sum(fact.in_clawvm for fact in each.dropped),
            )
            for each in compactions
        ),
    )
    for each in compactions:
        _print_dropped(each)


def print_facts(facts: Mapping[str, Facts]) -> None:
    rows = [
        (
            f"{KINDS[kind]}s",
            each.needed,
            *(f"{held / each.needed:6.1%}" for held in (each.harness, each.clawvm)),
        )
        for kind, each in facts.items()
        if each.needed
    ]
    if rows:
        print_line()
        print_line("Needed facts that were in the request", style="bold")
        print_table(("kind", "needed", "as recorded", "with ClawVM"), rows)


def _print_dropped(compacted: CompactionLoss) -> None:
    if not compacted.dropped:
        return
    kinds = Counter(fact.kind for fact in compacted.dropped)
    listed = ", ".join(counted(kinds[kind], noun) for kind, noun in KINDS.items() if kinds[kind])
    bound = "" if compacted.summary_readable else " (at most: its summary cannot be read)"
    print_line(f"Dropped before turn {compacted.turn}{bound}: {listed}")
    for kind, noun in KINDS.items():
        for fact in [fact for fact in compacted.dropped if fact.kind == kind][:EXAMPLES]:
            text = fact.text[:EXAMPLE_CHARS] + ("..." if fact.text[EXAMPLE_CHARS:] else "")
            print_line(f"  turn {fact.turn}, {noun}: {text}", style="dim")


def _by(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{kind:.60} {number:,}" for kind, number in Counter(counts).most_common())
