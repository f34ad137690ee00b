"""Finds what the other named speakers of a group chat said, and what was said to them."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

from clawvm.core.events import Branched, MessageAdded, SlotSet
from clawvm.core.memory import Revision
from clawvm.core.pages import message_number
from clawvm.engine.personal.stored import Stored
from clawvm.engine.personal.write_calls import contents_written
from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.formats.messages import Message
from clawvm.formats.openai import ASIDE
from clawvm.tools.recall import speaker_of
from clawvm.turn import refs


class _Floor(NamedTuple):
    """Where a conversation stands after one message."""

    is_others: bool = False
    """The next reply answers another speaker, perhaps among several."""
    is_answered: bool = True


class OtherSpeakers:
    """The people in a session who have a name that is not one of the user's. There may be none.

    A message with no name is the user's. `own_names` are casefolded.
    """

    def __init__(self, session: Stored, own_names: Container[str]) -> None:
        self._session, transcript = session, session.table.transcript
        self._named = {page: self._name_in(row) for page, row in transcript.rows.items()}
        others = {p: n for p, n in self._named.items() if n and n.casefold() not in own_names}
        self.names = set(others.values())
        self.texts: set[str] = set()
        """The references of their messages, and of the replies and instructions made for them."""
        self._own_writes: list[Any] = []
        if others:
            # An erased message has lost its name.
            self._follow({*others, *transcript.erased})
            self._own_writes = self._written_for_user()

    def may_have_said(self, revision: Revision, text: Any) -> bool:
        """Tell whether a write from this session may hold their words."""
        if not self.names:
            return False
        if revision.drawn and revision.sources:
            cited = (refs.original(message_number(each) or 0) for each in revision.sources)
            return not self.texts.isdisjoint(cited)
        return revision.by != "model" or text is None or text not in self._own_writes

    def _name_in(self, row: MessageAdded) -> str | None:
        original = self._session.draft.text(refs.original(row.page))
        if row.role != "user" or not isinstance(original, dict):
            return None
        name = speaker_of(View(row.role, ""), original)
        return None if name in (row.role, ASIDE) else name

    def _follow(self, others: Container[int]) -> None:
        floor = _Floor()
        floors: dict[int, _Floor] = {}
        for commit in self._session.commits:
            for event in commit.events:
                if isinstance(event, Branched):
                    floor = floors.get(event.after, _Floor())
                elif isinstance(event, MessageAdded):
                    if event.is_ask or self._named[event.page]:
                        withheld = event.page in others
                        waits = floor.is_others and not floor.is_answered
                        floor = _Floor(withheld or waits, is_answered=False)
                    else:
                        # A result goes with its call, whoever has spoken since.
                        withheld = floor.is_others or refs.original(event.unit) in self.texts
                        floor = _Floor(withheld, floor.is_answered or event.role == "assistant")
                    floors[event.page] = floor
                    if withheld:
                        self.texts.add(refs.original(event.page))
            if floor.is_others:
                slots = (event for event in commit.events if isinstance(event, SlotSet))
                self.texts.update(refs.slot(slot.slot, slot.version) for slot in slots)

    def _written_for_user(self) -> list[Any]:
        """List what the model wrote to memory in reply to the user, and to nobody else."""
        transcript = self._session.table.transcript
        assert transcript.opened
        format = get_format(transcript.opened.format)
        own: list[Any] = []
        others: list[Any] = []
        for page, row in transcript.rows.items():
            if row.calls and (original := self._session.draft.text(ref := refs.original(page))):
                written = contents_written(Message(format, original))
                (others if ref in self.texts else own).extend(written)
        return [content for content in own if content not in others]
