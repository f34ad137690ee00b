"""Decides what counts as a fault, by the same rules for live turns and replayed policies."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from clawvm.core.faults import Fault
from clawvm.core.pages import PageType


@dataclass(slots=True)
class Observer:
    """A tally of faults, alerts and hits.

    It is told what a request held and what happened, never what the planner meant.
    """

    faults: list[Fault] = field(default_factory=list)
    alerts: int = 0
    hits: int = 0
    page_ins: int = 0

    @property
    def thrash(self) -> float:
        return thrash(len(self.faults), self.alerts, self.hits)

    def request(
        self,
        pinned: Iterable[tuple[str, PageType]],
        holds: Callable[[str], bool],
        after: str | None = None,
    ) -> None:
        """Record a fault for each pinned page that a request lacks.

        `holds` says whether a page is there at its floor. `after` is "compact" or "reset".
        """
        for page, type_ in pinned:
            if holds(page):
                continue
            if type_ == "bootstrap" and after:
                self.faults.append(Fault("bootstrap_loss", page, f"absent after a {after}"))
            else:
                self.faults.append(
                    Fault("pinned_invariant_miss", page, "absent or below its floor")
                )

    def demand(self, page: str, *, resident: bool, paged_in: bool = False) -> None:
        """Record that the agent needed a page.

        If it was out, it came by its pointer or from its source.
        """
        if resident:
            self.hits += 1
        elif paged_in:
            self.page_ins += 1
        else:
            self.faults.append(Fault("refetch", page, "evicted, and fetched from its source again"))

    def repeat(self, page: str, *, resident: bool) -> None:
        """Record that the call behind a page ran again, to the same result."""
        if resident:
            self.alerts += 1
        else:
            self.faults.append(Fault("duplicate_tool", page, "evicted, and its call ran again"))

    def boundary(self, kind: str, uncommitted: Iterable[str]) -> None:
        """Record a fault for each page left uncommitted at a "compact", "reset" or "close"."""
        for page in uncommitted:
            self.faults.append(Fault("flush_miss", page, f"not committed before a {kind}"))

    def lookup(self, page: str, *, answered: bool, looks_empty: bool) -> None:
        """Record a fault if a failed lookup was shown as empty.

        `answered` is False if the lookup was denied or failed.
        """
        if looks_empty and not answered:
            self.faults.append(Fault("silent_recall", page, "a failed lookup was shown as empty"))


def thrash(faults: int, alerts: int, hits: int) -> float:
    """Return the thrash index: faults and alerts for each hit."""
    return (faults + alerts) / (hits + 1)
