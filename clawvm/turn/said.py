"""What was said in another of the user's sessions, as a decision is given it."""

from __future__ import annotations

import datetime
from typing import NamedTuple

from clawvm.core.spans import Span
from clawvm.formats.base import View

_MOST_NAME_CHARS = 40


class Said(NamedTuple):
    """A span of another session's message, checked against that session as it was read."""

    span: Span
    text: str
    """The whole message, which the span indexes into."""
    speaker: str
    at: float
    """When it was stored, to the hour, in seconds since the epoch."""
    view: View

    @property
    def date(self) -> datetime.date:
        return day_of(self.at)

    @property
    def who(self) -> str:
        """The speaker for a label. The role comes first, so that no name can pass for one."""
        role = self.view.role
        return role if self.speaker == role else f"{role} named {self.speaker[:_MOST_NAME_CHARS]}"


def day_of(at: float) -> datetime.date:
    """Return the day of a time, in UTC."""
    return datetime.datetime.fromtimestamp(at, datetime.UTC).date()
