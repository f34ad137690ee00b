"""Defines faults: the named ways in which an agent's memory can fail it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

FaultKind = Literal[
    "pinned_invariant_miss",
    "bootstrap_loss",
    "refetch",
    "duplicate_tool",
    "flush_miss",
    "silent_recall",
    "unknown",  # a kind that a newer ClawVM reported
]


@dataclass(frozen=True, slots=True)
class Fault:
    """One observed failure of memory."""

    kind: FaultKind
    page: str
    cause: str
