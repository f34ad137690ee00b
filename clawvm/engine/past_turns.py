"""Rebuilding a past turn from the log, for `prompt_at`, the commands and the inspector."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import Commit, TurnTaken
from clawvm.core.transcript import Transcript
from clawvm.store.archive.reading import read_commits
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log

# Other operations run between reads, so this bounds how long they wait.
COMMITS_PER_READ = 100


class PastTurn(NamedTuple):
    """A session as it was just after a turn."""

    taken: TurnTaken
    transcript: Transcript
    commit: Commit


class Checkpoint(NamedTuple):
    """A place in a log from which it can be replayed."""

    seq: int = 0
    """The last commit that is not replayed."""
    commit_id: str = ""
    """That commit's id, if it is known. It tells a log from one that has replaced it."""
    transcript: Transcript | None = None
    """What the commits so far fold to. Without it only the turns are replayed, for their layout."""


def require_turn(session: str, latest: Transcript, turn: int) -> None:
    """Raise unless the session has taken this turn."""
    if turn > (turns := latest.turn.turn if latest.turn else 0):
        raise InvalidInputError(f"Session {session!r} has {turns} turns, so no turn {turn}.")


def layout_checkpoint(latest: Transcript, turn: int) -> Checkpoint:
    """Find the nearest place before a turn at which the log holds a whole layout."""
    index = bisect_right(latest.checkpoints, turn, key=lambda each: each[0])
    return Checkpoint(latest.checkpoints[max(0, index - 1)][1] - 1)


def commits_after(log: Log, scope: Scope, start: Checkpoint, last: int) -> Op[list[Commit] | None]:
    """Read the next commits, up to `last` at most. Return None if the log has been replaced."""
    last = max(start.seq, min(last, start.seq + COMMITS_PER_READ))
    if not start.commit_id:
        return (yield from read_commits(log, scope, start.seq + 1, last))
    commits = yield from read_commits(log, scope, start.seq, last)
    same = commits and (commits[0].seq, commits[0].id) == (start.seq, start.commit_id)
    return commits[1:] if same else None


def rebuild_turn(
    log: Log, scope: Scope, turn: int, start: Checkpoint, last: int
) -> Op[PastTurn | None]:
    """Replay the log from a checkpoint up to a turn, which is in commit `last` or an earlier one.

    Return None if the session has been erased meanwhile.
    """
    whole = start.transcript is not None
    transcript = start.transcript.draft() if start.transcript else Transcript()
    while commits := (yield from commits_after(log, scope, start, last)):
        for commit in commits:
            for event in commit.events:
                if whole or isinstance(event, TurnTaken):
                    transcript.apply(event, commit.seq)
            if transcript.turn and transcript.turn.turn == turn:
                return PastTurn(transcript.turn, transcript, commit)
        start = Checkpoint(commits[-1].seq, commits[-1].id)
    return None
