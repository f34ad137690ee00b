"""Collects what one decision changes in a session. Nothing is stored until it is committed."""

from __future__ import annotations

from clawvm.core import events, guards
from clawvm.core.draft import Draft
from clawvm.formats.messages import Message
from clawvm.turn.settings import Settings


class Changes:
    """The events that one decision adds to a session, and the transcript that results."""

    __slots__ = ("_draft", "_settings", "added", "transcript")

    def __init__(self, draft: Draft, settings: Settings) -> None:
        self._draft, self._settings = draft, settings
        self.transcript = draft.table.transcript.draft()
        """The stored transcript with these changes applied."""
        self.added: dict[int, Message] = {}
        """The messages of the pages that they add."""

    def open(self) -> None:
        """Make the session its user's, as anything that is written to it does."""
        if not self.transcript.opened:
            given = self._settings
            self._draft.exclusive(guards.TRANSCRIPT)
            self._append(
                events.SessionOpened(user=given.user, format=given.format.name, parent=given.parent)
            )
        if self._settings.remember is not None and self.transcript.remember is None:
            self._draft.exclusive(guards.TRANSCRIPT)
            self._append(events.Remembering(group=self._settings.remember))

    def emit(self, event: events.Event) -> None:
        """Add an event that holds whatever other replicas do meanwhile."""
        self.open()
        self._append(event)

    def emit_exclusive(self, event: events.Event) -> None:
        """Add an event that holds only if no other replica has changed the transcript."""
        if guards.TRANSCRIPT not in self._draft.writes:
            self.open()
            self._draft.exclusive(guards.TRANSCRIPT)
        self._append(event)

    def _append(self, event: events.Event) -> None:
        self._draft.events.append(event)
        self.transcript.apply(event, 0)
