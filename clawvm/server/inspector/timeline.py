"""An index of a scope's log, so that looking at any turn reads only a little of it."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections import deque
from dataclasses import replace

from cachetools import LRUCache

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import Commit, Rejection, TurnTaken, WriteRejected
from clawvm.core.layout import Footprint
from clawvm.core.transcript import Transcript
from clawvm.engine.past_turns import Checkpoint, PastTurn, commits_after, rebuild_turn
from clawvm.engine.placements import Memories
from clawvm.server.inspector.moves import Moves
from clawvm.server.inspector.points import Tally
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.replica import Cursor

# Commits between checkpoints.
_LEAST_APART, _MOST_APART = 20, 200
MOST_REJECTIONS = 200
_MOST_SCOPES = 32
_MOST_ENTRIES = 100_000
# A move takes far less memory than a turn or a page.
_MOVES_PER_ENTRY = 4


class Timeline:
    """The index of one scope's log. It holds no text, so an erasure leaves nothing in it."""

    def __init__(self, log: Log, scope: Scope) -> None:
        self._log, self._scope = log, scope
        self.cursor: Cursor = (0, "")
        self.transcript = Transcript()
        self.tally = Tally()
        self.points = self.tally.points
        self.moves = Moves()
        self.rejections: deque[tuple[float, Rejection]] = deque(maxlen=MOST_REJECTIONS)
        self._checkpoints: list[Checkpoint] = [Checkpoint(transcript=Transcript())]

    @property
    def entries(self) -> int:
        return len(self.points) + len(self.transcript.rows) + self.moves.count // _MOVES_PER_ENTRY

    def catch_up(self, seq: int, memories: Memories) -> Op[bool]:
        """Index the log up to `seq`. Return False if it is no longer the one that was indexed."""
        while True:
            start = self.cursor
            commits = yield from commits_after(self._log, self._scope, Checkpoint(*start), seq)
            if commits is None:
                return False
            # Another request may have indexed these meanwhile.
            for commit in commits if self.cursor == start else ():
                self._apply(commit, memories)
            if self.cursor[0] >= seq or not commits:
                return True

    def at(self, turn: int) -> Op[PastTurn]:
        """Rebuild the session as it was just after a turn."""
        if not 0 < turn <= len(self.points):
            problem = f"The session has {len(self.points)} turns, so no turn {turn}."
            raise InvalidInputError(problem, code="NOT_FOUND")
        seq = self.points[turn - 1].seq
        index = bisect_left(self._checkpoints, seq, key=lambda each: each.seq) - 1
        found = yield from rebuild_turn(self._log, self._scope, turn, self._checkpoints[index], seq)
        was_guests = found and self.transcript.claimed and not found.transcript.claimed
        if not found or not (was_guests or found.transcript.opened == self.transcript.opened):
            raise InvalidInputError("The session has been erased.", code="NOT_FOUND")
        return found

    def _apply(self, commit: Commit, memories: Memories) -> None:
        self._checkpoint_before(commit)
        self.tally.learn(commit.events)
        for event in commit.events:
            self.transcript.apply(event, commit.seq)
            self.moves.apply(event, self.transcript)
            if isinstance(event, TurnTaken):
                self.tally.add(event, commit.seq, memories)
            elif isinstance(event, WriteRejected):
                self.rejections.append((commit.at, event.rejection))
        self.cursor = commit.seq, commit.id

    def _checkpoint_before(self, commit: Commit) -> None:
        """Keep a checkpoint if one is due. Copies share the rows, and most need no layout."""
        since = self.cursor[0] - self._checkpoints[-1].seq
        repacks = any(isinstance(event, TurnTaken) and not event.keep for event in commit.events)
        if since >= (_LEAST_APART if repacks else _MOST_APART):
            copy = replace(self.transcript, checkpoints=())
            if repacks:
                copy.turn, copy.blocks, copy.load = None, (), Footprint()
            self._checkpoints.append(Checkpoint(*self.cursor, copy))


class Timelines:
    """The timelines of the scopes that were looked at last."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._cached: LRUCache[Scope, Timeline] = LRUCache(_MOST_ENTRIES, _size)
        self._lock = threading.Lock()

    def indexed(self, scope: Scope) -> int:
        """Count the commits of a scope that its timeline has read."""
        with self._lock:
            return self._cached[scope].cursor[0] if scope in self._cached else 0

    def of(self, scope: Scope, seq: int, memories: Memories) -> Op[Timeline]:
        """Read up to `seq` at least. `memories` must have been read no earlier than that commit."""
        while True:
            with self._lock:
                timeline = self._cached.setdefault(scope, Timeline(self._log, scope))
            intact = False
            try:
                intact = yield from timeline.catch_up(seq, memories)
            finally:
                # It has grown, or a failure may have left half a commit in it.
                with self._lock:
                    self._cached.pop(scope, None)
                    if intact:
                        self._cached[scope] = timeline
            if intact:
                return timeline


def _size(timeline: Timeline) -> int:
    return min(max(timeline.entries, _MOST_ENTRIES // _MOST_SCOPES), _MOST_ENTRIES)
