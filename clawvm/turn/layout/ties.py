"""Follows the ties between units: a program's steps, and a late result and its call."""

from __future__ import annotations

from clawvm.core.transcript import Transcript
from clawvm.turn.layout.block_maker import BlockMaker
from clawvm.turn.layout.units import Unit


def needed_by(transcript: Transcript, unit: Unit) -> list[Unit]:
    """Return the earlier units that this one names, and those that they name, oldest first."""
    found: dict[int, Unit] = {}
    wanted = [page for row in unit for page in row.needs]
    while wanted:
        if (page := wanted.pop()) not in found and page > transcript.hidden_through:
            found[page] = transcript.unit_of(page)
            wanted += (earlier for row in found[page] for earlier in row.needs)
    return [found[page] for page in sorted(found)]


def can_be_sent(maker: BlockMaker, unit: Unit) -> bool:
    """Tell whether the layout holds all that this unit needs. A late result can go as a note."""
    head = unit[0]
    if not head.needs or head.late:
        return True
    return all(map(maker.holds, head.needs)) and maker.pages.transcript.erased.isdisjoint(
        head.needs
    )
