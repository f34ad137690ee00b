"""Finds the earlier unit that a message names: by an async call's id, or a program's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from clawvm.core.events import MessageAdded
from clawvm.core.transcript import RECENT_PAGES, Transcript


class OpenIds:
    """The ids that recent pages have left open. Nothing is read until one is asked for."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._heads: dict[str, MessageAdded] | None = None
        self._unread: list[MessageAdded] = []
        self._calls: Sequence[tuple[str, str]] = ()

    def add(self, row: MessageAdded) -> None:
        """Take in a row that the transcript does not hold yet."""
        self._unread.append(row)

    def head(self, id_: str) -> MessageAdded | None:
        """Return the latest reply that left this id open, unless a result has closed it."""
        if self._heads is None:
            recent = sorted(islice(reversed(self._transcript.visible), RECENT_PAGES))
            self._heads, self._unread = {}, [*map(self._transcript.row, recent), *self._unread]
        for row in self._unread:
            if row.unit == row.page:
                self._calls = row.calls
                self._heads |= dict.fromkeys(row.opens, row)
            if row.late:
                self._heads.pop(row.late, None)
            elif row.answers is not None and self._calls:
                self._heads.pop(self._calls[row.answers][0], None)
        self._unread = []
        return self._heads.get(id_)
