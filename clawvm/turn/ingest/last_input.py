"""Checks a caller's input. What it shares with the session's last input is not checked again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clawvm.core.draft import Caches
from clawvm.core.layout import CacheMark
from clawvm.core.pages import PageRanges
from clawvm.formats.base import Format
from clawvm.formats.messages import History, accept_history
from clawvm.turn.caches import SessionCaches
from clawvm.turn.settings import Settings
from clawvm.turn.slots import Tools, accept_tools


class LastInput:
    """The history and tools that this process last accepted for a session."""

    def __init__(self) -> None:
        self.history = History()
        self.became: tuple[PageRanges, int, Sequence[CacheMark]] = PageRanges(), 0, ()
        """The branch, system version and cache marks that `history` was stored as."""
        self.tools: Tools | None = None

    @classmethod
    def in_scope(cls, caches: Caches) -> LastInput:
        """Find it in a session's scope, before any decision has run."""
        return caches.of(SessionCaches).of(cls)

    def accept_history(self, format: Format, messages: Any, system: Any) -> History:
        return accept_history(format, messages, system, self.history)

    def accept_tools(self, settings: Settings, tools: Any) -> Tools:
        return accept_tools(settings, tools, self.tools)
