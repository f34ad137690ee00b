"""A worker's pass over one session. Running it twice, or from two workers at once, is harmless."""

from __future__ import annotations

import time
from collections.abc import Callable

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import SnapshotTaken
from clawvm.core.pages import message_id
from clawvm.engine import staging
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.precompute import (
    Summarisable,
    commit_notes,
    commit_summary,
    next_to_summarise,
)
from clawvm.engine.tracing.tasks import traced_pass, traced_summary
from clawvm.store import snapshots
from clawvm.store.effects import Blocking, Op
from clawvm.store.transact import transact


def keep_up(session: SessionOps, abandoned_after: float) -> Op[float | None]:
    """Returns in how many seconds to come back, if a stage may by then have been abandoned."""
    return traced_pass(session, _keep_up(session, abandoned_after))


def _keep_up(session: SessionOps, abandoned_after: float) -> Op[float | None]:
    while (yield from session.decide(commit_notes)):
        pass
    table = (yield from transact(session.log, [session.scope], lambda ds: _snapshot(ds[0]))).table
    if not table.memory.stages:
        return None
    if (wait := table.used_at + abandoned_after - time.time()) > 0:
        return wait
    yield from staging.settle(session, list(table.memory.stages.values()))
    return None


def summarise_next(session: SessionOps, summarise: Callable[[str], str | None]) -> Op[bool]:
    """Returns whether there was a page to summarise."""
    source = yield from session.decide(next_to_summarise)
    if source:
        work = _summarise(session, source, summarise)
        yield from traced_summary(session, message_id(source.page), work)
    return source is not None


def _summarise(
    session: SessionOps, source: Summarisable, summarise: Callable[[str], str | None]
) -> Op[None]:
    summary = yield Blocking(lambda: summarise(source.text))
    yield from session.decide(lambda pages: commit_summary(pages, source, summary))


def _snapshot(draft: Draft) -> None:
    """At half the interval after which a client would do it during a turn."""
    if snapshots.is_due(draft.table, 0, share=0.5):
        draft.exclusive(guards.SNAPSHOT)
        draft.events.append(SnapshotTaken())
