"""Each turn's tokens, split by page type."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, get_args

from clawvm.core.events import Event, MessageAdded, SlotSet, TurnRefused, TurnTaken
from clawvm.core.layout import Block
from clawvm.core.pages import TYPE_OF_ROLE, PageType, message_id
from clawvm.engine.placements import Memories, parts_of_pages, version_shown

SERIES = (*get_args(PageType), "other")
"""What a turn's tokens are split by. The last is markers, framing and calibration."""
_SERIES_OF_ROLE = {role: SERIES.index(type_) for role, type_ in TYPE_OF_ROLE.items()}


class Refusals(NamedTuple):
    """The tries between two turns that raised `BudgetError`."""

    times: int
    cause: str
    """Of the latest."""


class Point(NamedTuple):
    turn: int
    seq: int
    budget: int
    tokens: int
    by_type: tuple[int, ...]
    repack: str | None
    faults: int
    refusals: Refusals | None = None
    """Since the turn before."""


class Tally:
    """Folds events into points. Its first turn must be one whose layout was written whole."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.refusals: Refusals | None = None
        """Since the latest turn."""
        self._series: dict[str, int] = {}
        self._slots: dict[tuple[str, int], int] = {}
        self._sums = [[0] * (len(SERIES) - 1)]
        """Tokens by type in each prefix of the latest layout."""

    def learn(self, events: Iterable[Event | None]) -> None:
        """Note refusals, and the types of pages and slots. An unseen page counts as other."""
        for event in events:
            if isinstance(event, MessageAdded):
                self._series[message_id(event.page)] = _SERIES_OF_ROLE[event.role]
            elif isinstance(event, SlotSet):
                self._slots[event.slot, event.version] = event.load.tokens
            elif isinstance(event, TurnRefused):
                earlier = self.refusals.times if self.refusals else 0
                self.refusals = Refusals(earlier + 1, event.cause)

    def add(self, turn: TurnTaken, seq: int, memories: Memories) -> None:
        del self._sums[turn.keep + 1 :]
        for block in turn.blocks:
            self._sums.append(self._plus(self._sums[-1], block, memories))
        sums = list(self._sums[-1])
        for slot in (("system", turn.system), ("tools", turn.tools)):
            sums[SERIES.index("bootstrap")] += self._slots.get(slot, 0)
        by_type = (*sums, max(0, turn.tokens - sum(sums)))
        marks = turn.repack, len(turn.faults), self.refusals
        self.points.append(Point(turn.turn, seq, turn.budget, turn.tokens, by_type, *marks))
        self.refusals = None

    def _plus(self, before: list[int], block: Block, memories: Memories) -> list[int]:
        sums = list(before)
        for part in () if block.kind in ("repair", "closing") else parts_of_pages(block):
            if part.revision:
                row, version = version_shown(part, memories)
                series = SERIES.index(row.revisions[version - 1].type) if version else None
            else:
                series = self._series.get(part.page)
            if series is not None:
                sums[series] += part.tokens
        return sums
