"""Decides which of the sessions and writes under a user's id are that person's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from clawvm.core.memory import Revision
from clawvm.engine.personal.own_text import own_texts
from clawvm.engine.personal.speakers import OtherSpeakers
from clawvm.engine.personal.stored import Stored
from clawvm.engine.personal.strangers import groups_of_strangers
from clawvm.engine.personal.write_calls import Memories


class Owner:
    """The person whose data is exported. What may be someone else's is not taken for theirs."""

    def __init__(
        self, names: Iterable[str], sessions: Sequence[Stored], memory: Stored, shared: Stored
    ) -> None:
        own_names = {name.casefold() for name in names}
        self.memory, self.shared = memory, shared
        self.other_groups = groups_of_strangers(sessions, memory) - own_names
        self.other_speakers = {each.id: OtherSpeakers(each, own_names) for each in sessions}
        self.withheld_sessions = self._sessions_of_others(sessions)
        self.sessions = {s.id: s for s in sessions if s.id not in self.withheld_sessions}
        self.user_pages = own_texts(memory, self._wrote)
        self.shared_pages = own_texts(shared, self._wrote_to_shared)
        self.session_pages = {s.id: own_texts(s, self._wrote) for s in self.sessions.values()}

    def memories_of(self, session: str) -> Memories:
        """Return the pages that one of their sessions sees."""
        own = self.session_pages[session]
        return {"session": own, "user": self.user_pages, "shared": self.shared_pages}

    def has_company(self, session: str | None) -> bool:
        """Tell whether someone else may have spoken in a session under this user's id."""
        speakers = self.other_speakers.get(session or "")
        return session in self.withheld_sessions or bool(speakers and speakers.names)

    def held(self, session: str | None, at: float) -> bool:
        """Tell whether a session's id was theirs then. An erased session may have had it first."""
        return session in self.sessions and at >= self.sessions[session].started

    def _wrote(self, revision: Revision, text: Any) -> bool:
        if revision.session in self.withheld_sessions:
            return False
        if revision.drawn and revision.drawn.group in self.other_groups:
            return False
        speakers = self.other_speakers.get(revision.session or "")
        return not (speakers and speakers.may_have_said(revision, text))

    def _wrote_to_shared(self, revision: Revision, text: Any) -> bool:
        return self.held(revision.session, revision.at) and self._wrote(revision, text)

    def _sessions_of_others(self, sessions: Sequence[Stored]) -> set[str]:
        """Find strangers' sessions, and those of subagents who may have worked for someone else."""
        found = {s.id for s in sessions if s.table.transcript.remember in self.other_groups}
        group_chats = {id for id, speakers in self.other_speakers.items() if speakers.names}
        for session in sorted(sessions, key=lambda each: each.id):  # Parents come first.
            opened = session.table.transcript.opened
            if opened and (opened.parent in found or opened.parent in group_chats):
                found.add(session.id)
        return found
