"""Corrects the count of a request by what its model made of earlier ones."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

from clawvm.core.events import Calibrated, TurnTaken
from clawvm.formats.reports import Overflow
from clawvm.turn.pages import Pages

_UNIT = 1_000
_MOST_SCALE = 4
# One report may be odd, as for a file that is billed by its pages, so it raises the scale no more.
_MOST_STEP = 1.5
# A provider adds a preamble of its own, which in a small request would pass for a huge ratio.
_LIKELY_SCALE = 1.5
_LIKELY_PREAMBLE = 700
# The next request has other text, on which the two tokenisers differ by another ratio.
_MARGIN = 1.03
_CLOSE_ENOUGH = (1.01, 1.06)
_BLIND_CUT, _SECOND_BLIND_CUT = 0.8, 0.5
_LEAST_ROOM = 300
_TELLING_TOKENS = 1_000
# How long a single report is believed. It doubles each time that letting go was a mistake.
_HELD_TURNS = 25
_MOST_DOUBLINGS = 4


class Calibration:
    """The correction to token counts for one model, as of the next turn.

    It never lowers a count, so that the budget holds under the session's own counter too.
    """

    def __init__(self, pages: Pages, model: str) -> None:
        self._pages, self.model = pages, model
        self._turn = pages.transcript.turn.turn if pages.transcript.turn else 0
        known = pages.transcript.calibrated.get(model)
        if not known or known.counter != pages.count.name:
            self._known = _nothing_known(model, pages.count.name)
            return
        held = _HELD_TURNS << min(known.relapses, _MOST_DOUBLINGS)
        if known.ceiling and self._turn >= (known.refused or known.turn) + held:
            known = replace(known, ceiling=0)
        if known.turn and not known.confirmed and self._turn >= known.turn + held:
            known = replace(known, scale=_UNIT, overhead=0)
        self._known = known

    def corrected(self, counted: int) -> int:
        """Estimate what the provider will count for a whole request."""
        return self.scaled(counted) + self._known.overhead

    def scaled(self, counted: int) -> int:
        """Estimate what the provider will count for part of a request, without its overhead."""
        return -(-counted * self._known.scale // _UNIT)

    def allowance(self, budget: int) -> int:
        """Return the most that a request may count."""
        known = self._known
        tokens = max(0, budget - known.overhead) * _UNIT // known.scale
        return min(tokens, known.ceiling) if known.ceiling and known.budget == budget else tokens

    def relax_for_floors(self, budget: int, floors: int) -> None:
        """Unlearn what keeps these floors out. With no request, no report could correct it."""
        wanted = min(budget, floors + max(_LEAST_ROOM, budget // 10))
        scale = min(self._known.scale, budget * _UNIT // wanted)
        self._record(self._turn, {"scale": scale, "overhead": 0, "ceiling": 0, "confirmed": False})

    def report_usage(self, turn: TurnTaken, reported: int) -> None:
        """Learn from the size that the provider reported for a turn."""
        if not reported:
            return
        known, share = self._known, self.corrected(turn.counted) / reported
        if not _CLOSE_ENOUGH[0] <= share <= _CLOSE_ENOUGH[1]:
            # The same report twice is still one report.
            if turn.turn != known.turn or reported < self.corrected(turn.counted):
                self._record(turn.turn, self._fitted(turn.counted, reported) | {"confirmed": False})
        elif turn.turn > known.turn and (known.scale, known.overhead) != (_UNIT, 0):
            self._record(turn.turn, {"confirmed": True})

    def report_overflow(self, turn: TurnTaken, overflow: Overflow) -> bool:
        """Learn from a turn that was refused as too long. False if no retry would help."""
        share = overflow.allowed / overflow.tokens / _MARGIN if overflow.tokens else _BLIND_CUT
        if overflow.over:
            share = min(share, turn.counted / (turn.counted + overflow.over) / _MARGIN)
        floors = turn.budget - turn.withheld - turn.room
        if (ceiling := int(turn.counted * share)) < floors + _LEAST_ROOM:
            return False  # No request would fit, and the cause may lie elsewhere.
        known = self._known
        if not overflow.tokens and known.ceiling and known.refused == turn.turn - 1:
            ceiling = max(int(turn.counted * _SECOND_BLIND_CUT), floors + _LEAST_ROOM)
        changes = {"ceiling": ceiling, "budget": turn.budget, "refused": turn.turn}
        if known.refused and not known.ceiling:
            changes["relapses"] = known.relapses + 1
        if overflow.tokens and turn.turn != known.refused:
            changes |= self._fitted(turn.counted, overflow.tokens)
        self._record(turn.turn, changes)
        return True

    def _fitted(self, counted: int, reported: int) -> dict[str, int]:
        if reported <= counted:
            return {"scale": _UNIT, "overhead": 0}
        beyond_preamble = max(_LIKELY_SCALE, (reported - _LIKELY_PREAMBLE) / counted)
        most = _MOST_SCALE if counted >= _TELLING_TOKENS else _LIKELY_SCALE
        step = _MOST_STEP * self._known.scale / _UNIT
        scale = min(reported / counted, beyond_preamble, most, step)
        overhead = min(round(reported - scale * counted), _LIKELY_PREAMBLE)
        return {"scale": round(scale * _MARGIN * _UNIT), "overhead": overhead}

    def _record(self, turn: int, changes: dict[str, Any]) -> None:
        if any(getattr(self._known, name) != value for name, value in changes.items()):
            self._known = replace(self._known, turn=turn, **changes)
            self._pages.changes.emit_exclusive(self._known)


@lru_cache(64)
def _nothing_known(model: str, counter: str) -> Calibrated:
    return Calibrated(turn=0, model=model, counter=counter)


def report_usage(pages: Pages, turn: TurnTaken | None, reported: int) -> None:
    """Learn from the size that the provider gave `turn`, or else the latest turn."""
    if turn := turn or pages.transcript.turn:
        Calibration(pages, turn.model).report_usage(turn, reported)


def report_overflow(pages: Pages, turn: TurnTaken | None, overflow: Overflow) -> bool:
    """Learn from a refusal of `turn`, or else of the latest. False if no retry would help."""
    if turn := turn or pages.transcript.turn:
        return Calibration(pages, turn.model).report_overflow(turn, overflow)
    return False
