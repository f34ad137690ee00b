"""Running a decision on what this process has cached, with no round trip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from clawvm.core.draft import Draft, MissingTextError
from clawvm.core.effort import LongWorkError
from clawvm.core.errors import ClawVMError
from clawvm.core.transcript import PartialTableError
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.locks import END_STEP, OvertakenError, current_hold
from clawvm.store.log import Log
from clawvm.store.replica import Cursor

T = TypeVar("T")


class OutdatedError(Exception):
    """What was decided on cached tables does not hold on the tables as they are."""


class Peeked(NamedTuple, Generic[T]):
    """A decision's result on the cached tables, which may have been behind."""

    value: T
    decide: Callable[[Sequence[Draft]], T]
    cursor: Cursor
    """Where the first scope's table stood."""

    def confirm(self, drafts: Sequence[Draft]) -> None:
        """Raise `OutdatedError` if the first scope has changed, and with it the result."""
        table = drafts[0].table
        if (table.seq, table.commit_id) != self.cursor and self.decide(drafts) != self.value:
            raise OutdatedError


def peek(
    log: Log, scopes: Sequence[Scope], decide: Callable[[Sequence[Draft]], T]
) -> Op[Peeked[T] | None]:
    """Decide on the cached tables. None if the decision needs Redis, would write, or fails."""
    replicas, hold = log.replicas(scopes), current_hold.get()
    if not hold.want(replicas):
        yield END_STEP
    if not all(replica.loaded and not replica.table.archived for replica in replicas):
        return None
    drafts = [Draft(replica.table, replica.caches, {}) for replica in replicas]
    try:
        value = hold.decide(decide, replicas[0], drafts)
    except (MissingTextError, PartialTableError, LongWorkError, OvertakenError, ClawVMError):
        return None
    return None if drafts[0].events else Peeked(value, decide, replicas[0].cursor)
