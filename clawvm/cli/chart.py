"""Tokens per turn as a column chart of fixed height, for any number of turns."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from clawvm.replay.runner import ReplayedTurn

HEIGHT = 8
MAX_COLUMNS = 100
MAX_COLUMNS_PER_TURN = 3
EIGHTHS = " ▁▂▃▄▅▆▇█"


def token_chart(turns: Sequence[ReplayedTurn], budget: int, width: int) -> Text:
    """Draw tokens per turn under the budget's line. A shared column shows its largest turn."""
    margin = max(len(f"{budget:,}"), len("repack"))
    count = max(1, min(width - margin - 2, MAX_COLUMNS, MAX_COLUMNS_PER_TURN * len(turns)))
    if count > len(turns):
        count -= count % len(turns)
    starts = [column * len(turns) // count for column in range(count + 1)]
    columns = [turns[starts[i] : max(starts[i + 1], starts[i] + 1)] for i in range(count)]
    heights = [
        max(1, round(8 * HEIGHT * max(turn.tokens for turn in column) / budget))
        for column in columns
    ]

    chart = Text(no_wrap=True)

    def add_row(label: str, axis: str, body: str, style: str) -> None:
        chart.append(f"{label:>{margin}} {axis}", "dim").append(body.rstrip(), style).append("\n")

    add_row(f"{budget:,}", "┬", "╌" * count, "dim")
    for row in reversed(range(HEIGHT)):
        bars = "".join(EIGHTHS[min(8, max(0, height - 8 * row))] for height in heights)
        add_row("", "│", bars, "cyan")
    add_row("0", "┴", "─" * count, "dim")
    marks = "".join(
        "▲" if (i == 0 or starts[i] != starts[i - 1]) and any(t.repack for t in column) else " "
        for i, column in enumerate(columns)
    )
    if marks.strip():
        add_row("repack", " ", marks, "yellow")
    last = f" {turns[-1].turn:,}" if len(turns) > 1 else ""
    add_row("turn", " ", f"{turns[0].turn}{last:>{count - 1}}", "dim")
    chart.rstrip()
    return chart
