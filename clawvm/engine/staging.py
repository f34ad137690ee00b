"""Staged writes: durable in the session at once, committed to their scope by whoever is next.

A stage takes three commits: into the session, into its scope with the stage's id, and into the
session again to settle it. Any process can repeat the last two. It first looks for the id in the
scope's log, and an idempotency key stops a try that runs at the same time.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from clawvm.core import guards
from clawvm.core.actors import acting_as
from clawvm.core.draft import Draft, Once
from clawvm.core.errors import WriteRejectedError
from clawvm.core.events import (
    Commit,
    Rejection,
    StageReceived,
    StageSettled,
    WriteRejected,
    WriteStaged,
)
from clawvm.core.pages import ScopeKind
from clawvm.engine.memory import Visible, journal, once_for, rejection_of
from clawvm.formats.messages import MAX_MESSAGE_BYTES
from clawvm.memory.sources import check_sources
from clawvm.memory.writeback import Writeback, check_unpinned
from clawvm.memory.writes import Write, from_record, rejection, to_record
from clawvm.store.effects import Op
from clawvm.store.keys import Keys
from clawvm.store.log import Log
from clawvm.store.replication import confirm_scope
from clawvm.turn import refs
from clawvm.turn.pages import Pages

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

_COMMITS_PER_READ = 1_000


def stage(
    session: SessionOps, scope: ScopeKind, writes: Sequence[Write], key: str | None
) -> Op[None]:
    """Store writes in the session, for its next turn, compact, reset or close to commit."""
    if not writes:
        return
    invalid = session.denial(writes) or (yield from session.memory("session").validate(writes))
    stage_id, may_pin = os.urandom(8).hex(), session.context.may_pin

    def decision(pages: Pages) -> WriteRejectedError | None:
        pages.changes.open()
        try:
            if invalid:
                raise invalid
            check_sources(writes, pages.drafts)
            if not may_pin:
                check_unpinned(writes, pages.drafts[scope])
            pages.draft.put(refs.stage(stage_id), list(map(to_record, writes)))
            if len(pages.draft.texts[refs.stage(stage_id)]) > MAX_MESSAGE_BYTES:
                pages.draft.texts.clear()
                why = f"a stage holds at most {MAX_MESSAGE_BYTES >> 20} MB"
                raise rejection(0, writes[0], "TOO_LARGE", why)
        except WriteRejectedError as error:
            journal(pages.draft, rejection_of(error, writes), report=True)
            return error
        after = pages.drafts[scope].table.seq
        pages.changes.emit(WriteStaged(stage=stage_id, scope=scope, after=after, may_pin=may_pin))
        pages.draft.writes.add(guards.MEMORY)
        pages.draft.once = None if key is None else once_for(f"stage {key}", writes)
        return None

    if error := (yield from session.decide(decision)):
        raise error


def settle(session: SessionOps, stages: Sequence[WriteStaged]) -> Op[None]:
    """Commit staged writes to their scopes. Many processes may do so at once, or die halfway."""
    for staged in stages:
        with acting_as((yield from _stager(session, staged))):
            refused = yield from _commit(session, staged)

        def decision(
            pages: Pages, name: str = staged.stage, why: Rejection | None = refused
        ) -> None:
            if name in pages.draft.table.memory.stages:
                pages.draft.exclusive(guards.STAGES)
                pages.draft.deletes.append(refs.stage(name))
                pages.changes.emit(StageSettled(stage=name))
                if why:
                    pages.changes.emit(WriteRejected(rejection=why, report=True))
                pages.draft.writes.add(guards.MEMORY)

        yield from session.decide(decision)


def _stager(session: SessionOps, staged: WriteStaged) -> Op[str]:
    """Find who staged a write, since it is theirs whoever commits it."""

    def actor(pages: Pages) -> str | None:
        return pages.draft.table.stagers.get(staged.stage)

    cached = yield from session.peek(actor)
    return (cached and cached.value) or (yield from session.decide(actor)) or "unknown"


def _commit(session: SessionOps, staged: WriteStaged) -> Op[Rejection | None]:
    """Commit one stage to its scope, and return its rejection if it has one.

    The stage's id is used up by a rejection too, so that everyone learns the same outcome.
    """
    context, memory = session.context, session.memory(staged.scope)
    keys = yield from context.log.keys(memory.scope)
    # The log tells of an earlier try however old it is. The key stops one that runs meanwhile.
    if first := (yield from _received(context.log, keys, staged)):
        yield from confirm_scope(context.log, memory.scope)
        return _rejection_in([first])

    def decision(draft: Draft, visible: Visible) -> Rejection | None:
        pending = staged.stage in visible["session"].table.memory.stages
        stored = visible["session"].text(refs.stage(staged.stage)) if pending else None
        if not stored:
            return None
        writes = list(map(from_record, stored))
        draft.once = Once(f"staged {staged.stage}", staged.stage)
        draft.events.append(StageReceived(stage=staged.stage))
        try:
            Writeback(draft, context.counter, context.pin_quota, may_pin=staged.may_pin).apply(
                writes, staged_at=staged.after
            )
        except WriteRejectedError as error:
            journal(draft, refused := rejection_of(error, writes), report=False)
            return refused
        return None

    refused, written, _ = yield from memory.decide(decision)
    if not (written and written.repeat):
        return refused
    return _rejection_in((yield from context.log.between(keys, written.seq, written.seq)))


def _received(log: Log, keys: Keys, staged: WriteStaged) -> Op[Commit | None]:
    """Find the commit with which the stage reached its scope, if it has."""
    mark, seq = StageReceived(stage=staged.stage), staged.after
    while True:
        commits = yield from log.between(keys, seq + 1, seq + _COMMITS_PER_READ)
        found = next((commit for commit in commits if mark in commit.events), None)
        if found or len(commits) < _COMMITS_PER_READ:
            return found
        seq += _COMMITS_PER_READ


def _rejection_in(commits: Sequence[Commit]) -> Rejection | None:
    events = (event for commit in commits for event in commit.events)
    return next((each.rejection for each in events if isinstance(each, WriteRejected)), None)
