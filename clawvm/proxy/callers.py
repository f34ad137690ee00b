"""What a proxied request shows of whose conversation it is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from clawvm.core.texts import fingerprint
from clawvm.formats.base import BREAKPOINT, MARK

_NAMES = (
    "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|january|february|march|april|june|july|"
    "august|september|october|november|december|mon|tue|wed|thu|fri|sat|sun|monday|tuesday|"
    "wednesday|thursday|friday|saturday|sunday|am|pm"
)
_PART = rf"(?:\d[\d.:/tz+-]*+(?:st|nd|rd|th)?|(?:{_NAMES})\b)"
_ANNOUNCED = rf"(?: is)?[:=,*\"> ]{{1,5}}{_PART}(?:,? (?:at )?{_PART}){{0,8}}"
# Several patterns that each open with fixed text are searched ten times as fast as one for all.
_CLOCKS = [
    re.compile(pattern.encode())
    for pattern in (
        r"[0-9](?:\d{3}-\d\d-\d\d[t ]\d)?\d?:\d\d:\d\d(?:\.\d+)?",
        # With no seconds it may be an appointment or a birthday, so words must announce it.
        rf"it is(?: now)?{_ANNOUNCED}",
        rf"today(?:'s date)?{_ANNOUNCED}",
        rf"current[ _]date(?:time)?{_ANNOUNCED}",
        rf"(?:current|local|the)[ _](?:date and )?time{_ANNOUNCED}",
        rf"time(?:(?<![a-z_]time)(?<![a-z] time)|stamp){_ANNOUNCED}",
        rf"now(?<![a-z]now){_ANNOUNCED}",
    )
]


class Sender:
    """Who sent a request, and under which system text."""

    def __init__(self, keys: Sequence[Any], person: Sequence[Any], system: Sequence[Any]) -> None:
        """`keys` are credentials and the like, which one person may change. `person` names them."""
        self.marks, self.person, self._system = [*keys, *person], list(person), list(system)

    @cached_property
    def system(self) -> Any:
        """The system text, without what changes from one request of a chat to the next."""
        return _steady(self._system)

    def digest(self, session: str) -> str:
        """Fingerprint the sender, salted so that stored digests do not show who shares one."""
        return fingerprint([session, self.marks])

    def person_digest(self, session: str) -> str:
        return fingerprint([session, self.person])


def _steady(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _steady(item) for key, item in value.items() if key not in (MARK, BREAKPOINT)}
    if isinstance(value, list):
        return list(map(_steady, value))
    return _without_clocks(value) if isinstance(value, str) else value


def _without_clocks(text: str) -> str:
    lowered = text.encode("ascii", "replace").lower()  # One byte for each character.
    kept, at = [], 0
    for start, end in sorted(found.span() for each in _CLOCKS for found in each.finditer(lowered)):
        if start >= at:
            kept.append(text[at:start])
        at = max(at, end)
    return "<clock>".join([*kept, text[at:]])
