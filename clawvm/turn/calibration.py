"""Correcting the count of a request by what the provider made of the last one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from clawvm.core.events import Calibrated, TurnTaken
from clawvm.formats.reports import Overflow
from clawvm.turn.pages import Pages

_UNIT = 1_000
_MOST_SCALE = 4
# A provider adds a preamble of its own, which in a small request would pass for a huge ratio.
_LIKELY_SCALE = 1.5
_LIKELY_PREAMBLE = 700
# The next request has other text, on which the two tokenisers differ by another ratio.
_MARGIN = 1.03
_CLOSE_ENOUGH = (1.01, 1.06)
_BLIND_CUT = 0.8
_LEAST_ROOM = 300
_TELLING_TOKENS = 1_000


class Calibration:
    """It never lowers a count, so that the budget holds under the session's own counter too."""

    def __init__(self, pages: Pages, turn: TurnTaken | None = None) -> None:
        """Reports are about `turn`, or else the latest."""
        self._pages, self._turn = pages, turn or pages.transcript.turn
        known = pages.transcript.calibrated
        self._known = known if known and known.counter == pages.count.name else _NONE

    def corrected(self, counted: int) -> int:
        return self.scaled(counted) + self._known.overhead

    def scaled(self, counted: int) -> int:
        return -(-counted * self._known.scale // _UNIT)

    def allowance(self, budget: int) -> int:
        """The most that a request may count."""
        known = self._known
        tokens = max(0, budget - known.overhead) * _UNIT // known.scale
        return min(tokens, known.ceiling) if known.ceiling and known.budget == budget else tokens

    def report_usage(self, reported: int) -> None:
        if self._turn and reported:
            share = self.corrected(self._turn.counted) / reported
            if not _CLOSE_ENOUGH[0] <= share <= _CLOSE_ENOUGH[1]:
                self._record(self._fitted(self._turn.counted, reported))

    def report_overflow(self, overflow: Overflow) -> bool:
        if not (turn := self._turn):
            return False
        share = overflow.allowed / overflow.tokens / _MARGIN if overflow.tokens else _BLIND_CUT
        floors = self.allowance(turn.budget) - turn.room
        if (ceiling := int(turn.counted * share)) < floors + _LEAST_ROOM:
            return False  # No request would fit, and the cause may lie elsewhere.
        changes = {"ceiling": ceiling, "budget": turn.budget}
        if overflow.tokens:
            changes |= self._fitted(turn.counted, overflow.tokens)
        self._record(changes)
        return True

    def _fitted(self, counted: int, reported: int) -> dict[str, int]:
        if reported <= counted:
            return {"scale": _UNIT, "overhead": 0}
        beyond_preamble = max(_LIKELY_SCALE, (reported - _LIKELY_PREAMBLE) / counted)
        most = _MOST_SCALE if counted >= _TELLING_TOKENS else _LIKELY_SCALE
        scale = min(reported / counted, beyond_preamble, most)
        overhead = min(round(reported - scale * counted), _LIKELY_PREAMBLE)
        return {"scale": round(scale * _MARGIN * _UNIT), "overhead": overhead}

    def _record(self, changes: dict[str, Any]) -> None:
        if any(getattr(self._known, name) != value for name, value in changes.items()):
            about: dict[str, Any] = {
                "turn": self._turn.turn if self._turn else 0,
                "counter": self._pages.count.name,
            }
            self._pages.change(replace(self._known, **changes, **about))


_NONE = Calibrated(turn=0)
