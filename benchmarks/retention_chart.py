"""The retention benchmark as a chart: needed facts kept against cost, a line for each strategy."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The colours stay apart for colour-blind readers, and the markers in grey.
STYLES = {
    "clawvm": ("ClawVM", "#0072b2", "o"),
    "window": ("Sliding window", "#009e73", "s"),
    "clear": ("ClearToolUsesEdit", "#cc79a7", "D"),
    "trim": ("trim_messages", "#d55e00", "^"),
}
# The pooled share alone would hide the rarest kind behind the commonest.
PANELS = {
    "kept": "All needed facts",
    "identifiers": "Identifiers",
    "lines": "Quoted lines",
    "messages": "The user's earlier messages",
}


def draw(rows: Sequence[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    for index, (measure, title) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(2, 2, index)
        for strategy in STYLES:
            _line(axes, rows, strategy, measure)
        axes.set_title(title, loc="left", fontsize=11)
        axes.margins(0.08)
        axes.set_xlim(left=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(STYLES), frameon=False)
    figure.supxlabel("Input cost, in millions of base-price tokens. Labels are budgets.", size=11)
    figure.supylabel("Kept in the request (%)", size=11)
    # No date and no random ids, so that the same figures give the same file.
    with rc_context({"svg.hashsalt": "retention", "svg.fonttype": "none"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


def _line(axes: Axes, rows: Sequence[dict[str, Any]], strategy: str, measure: str) -> None:
    label, colour, marker = STYLES[strategy]
    own = [row for row in rows if row["strategy"] == strategy and row[measure] is not None]
    costs, shares = [row["cost"] / 1e6 for row in own], [row[measure] for row in own]
    axes.plot(costs, shares, label=label, color=colour, marker=marker, markersize=4)
    above = strategy == "clawvm"
    for index, (row, cost, share) in enumerate(zip(own, costs, shares, strict=True)):
        # The first points climb steeply, and the last ones crowd together.
        side = "right" if index <= len(own) // 2 else "center"
        axes.annotate(
            f"{row['budget'] // 1000}k",
            (cost, share),
            xytext=(0, 5) if above else (4, -8),
            textcoords="offset points",
            ha=side if above else "left",
            color=colour,
            fontsize=7,
        )
