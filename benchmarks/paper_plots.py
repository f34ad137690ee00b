"""The paper's evaluation as plots. Page-ins stand beside faults, as they are what safety costs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

# The colours stay apart for colour-blind readers. Markers differ in size, as three lines coincide.
STYLES = {
    "retrieval": ("#d55e00", "^", 5),
    "retrieval-cache": ("#e69f00", "v", 5),
    "hybrid": ("#cc79a7", "D", 5),
    "lru": ("#009e73", "s", 10),
    "clawvm": ("#0072b2", "o", 7),
    "oracle": ("#000000", "x", 4),
}
PANELS = {"faults": "Faults", "page_ins": "Page-ins"}

Rows = Sequence[dict[str, Any]]


def draw(rows: Rows, ablated: Rows, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in (("policies", by_budget(rows)), ("ablations", by_ablation(ablated))):
        # No date and no random ids, so that the same figures give the same file.
        with rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
            figure.savefig(folder / f"paper-{name}.svg", metadata={"Date": None, "Creator": None})


def by_budget(rows: Rows) -> Figure:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    budgets = sorted({row["budget"] for row in rows})
    for index, (measure, title) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(1, 2, index)
        for policy, (colour, marker, size) in STYLES.items():
            own = [row for row in rows if row["policy"] == policy]
            means = [mean(row[measure] for row in own if row["budget"] == b) for b in budgets]
            axes.plot(
                budgets, means, label=policy, color=colour, marker=marker, ms=size, mfc="none"
            )
        axes.set_title(f"{title}, mean of the families", loc="left", fontsize=11)
        axes.set(xticks=budgets, xlabel="Budget (tokens)")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(STYLES), frameon=False)
    return figure


def by_ablation(rows: Rows) -> Figure:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    names = list(dict.fromkeys(row["policy"] for row in rows))
    for index, (measure, title) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(1, 2, index)
        totals = [sum(row[measure] for row in rows if row["policy"] == name) for name in names]
        axes.bar_label(axes.barh(names, totals, color=STYLES["clawvm"][0]), padding=3)
        axes.set_title(f"{title}, total at {rows[0]['budget']} tokens", loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.tick_params(labelleft=index == 1)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
