"""An operator's view of sessions, as plain JSON data. It never shows page text."""

from __future__ import annotations

from collections.abc import Iterator

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import Commit, dump_event
from clawvm.core.spans import split_name
from clawvm.core.table import PageTable
from clawvm.core.transcript import Transcript
from clawvm.engine import checks
from clawvm.engine.engine import SyncEngine
from clawvm.engine.listing import describe_session, existing_session, sessions_by_recency, table_of
from clawvm.engine.past_turns import Checkpoint, commits_after, rebuild_turn, require_turn
from clawvm.engine.placements import Placements, Report, memory_row
from clawvm.store.keys import Scope


class Inspector:
    """Reports on a namespace's sessions, for the commands."""

    def __init__(self, engine: SyncEngine) -> None:
        self._engine, self._log, self._run = engine, engine.log, engine.run

    def sessions(self) -> list[Report]:
        """List the sessions, the latest first. `written` is in seconds since the epoch."""
        written = self._run(sessions_by_recency(self._log, self._engine.namespace))
        reports = (self._run(describe_session(self._log, *each)) for each in written.items())
        return [report for report in reports if report]

    def pages(self, session: str) -> list[Report]:
        """List a session's pages, each with its resolution in the latest request."""
        table = self._fold(session)
        shown = self._rows(session, table.transcript)
        names = {row["page"] for row in shown}
        unsent = [
            memory_row(f"session:{page}", row, row.version, None)
            for page, row in table.memory.rows.items()
            if row.live and f"session:{page}" not in names
        ]
        return [*shown, *unsent]

    def log(self, session: str) -> Iterator[Report]:
        """Yield each event, with the position, time, writer and actor of its commit."""
        for commit in self.commits(session):
            about = {"seq": commit.seq, "at": commit.at, "writer": commit.writer}
            about["actor"] = commit.actor or None
            yield from (about | dump_event(event) for event in commit.events)

    def commits(self, session: str) -> Iterator[Commit]:
        """Yield a session's commits, oldest first, even if it is archived meanwhile."""
        scope, start = self._scope(session), Checkpoint()
        last = self._table(scope).seq
        while commits := self._run(commits_after(self._log, scope, start, last)):
            yield from commits
            start = Checkpoint(commits[-1].seq, commits[-1].id)
        if start.seq < last:
            raise InvalidInputError(f"Session {session!r} has been erased.")

    def explain(self, session: str, turn: int | None = None) -> Report:
        """Describe a turn, and why each page of the history had its resolution then."""
        scope = self._scope(session)
        table = self._table(scope)
        latest = table.transcript
        require_turn(session, latest, 1 if turn is None else checks.whole_number("turn", turn))
        if turn is None:
            transcript = latest = self._fold(session).transcript
        else:
            start = Checkpoint(transcript=Transcript())
            found = self._run(rebuild_turn(self._log, scope, turn, start, table.seq))
            transcript = found.transcript if found else Transcript()
        if not (taken := transcript.turn) or not latest.turn:
            raise InvalidInputError(f"Session {session!r} has been erased.")
        rows = self._rows(session, transcript)
        return {
            "session": session,
            "turn": taken.turn,
            "turns": latest.turn.turn,
            "budget": taken.budget,
            "tokens": taken.tokens,
            "cached_tokens": taken.cached,
            "counter": taken.counter,
            "repack": taken.repack,
            "cache_break": taken.cache_break,
            "faults": dump_event(taken).get("faults", []),
            "pages": [row for row in rows if row["reason"] not in ("abandoned", "pending")],
        }

    def _rows(self, session: str, transcript: Transcript) -> list[Report]:
        placed = Placements(transcript)
        parts = [part for block in transcript.blocks for part in block.parts if part.revision]
        ids = {"session": session, "user": transcript.opened.user if transcript.opened else None}
        tables = {
            kind: self._table(self._engine.context.scope(kind, ids.get(kind))).memory
            for kind in {split_name(part.page)[0] for part in parts}
        }
        return [
            *placed.slots(),
            *map(placed.message, range(1, transcript.next_page)),
            *placed.memory(tables),
        ]

    def _scope(self, session: str) -> Scope:
        scope = Scope(self._engine.namespace, "session", checks.name("The session id", session))
        self._run(existing_session(self._log, scope))
        return scope

    def _table(self, scope: Scope) -> PageTable:
        return self._run(table_of(self._log, scope))

    def _fold(self, session: str) -> PageTable:
        """Fold the whole log, since a cached table may leave old messages out."""
        table = PageTable()
        for commit in self.commits(session):
            table.apply(commit)
        return table
