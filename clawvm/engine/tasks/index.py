"""The task that stores large search indexes, so that a new process need not build them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from clawvm.core.pages import ScopeKind
from clawvm.core.table import PageTable
from clawvm.engine.remembered import Circle, checkpoint_of, circle_of, current_index
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.store import checkpoints
from clawvm.store.checkpoints import Checkpoint
from clawvm.store.effects import Blocking, Op
from clawvm.tools.scope_search import LARGE_PAGES, ScopeSearch, history_search, memory_search
from clawvm.turn.pages import Pages

# A new process indexes what came after the checkpoint, so that is kept to a small share.
_LEAST_NEW = 100
_SHARE_NEW = 0.02


class IndexTask(Task):
    name = "index"
    sessions_per_job = 5

    def is_due(self, table: PageTable) -> bool:
        transcript, turn = table.transcript, table.transcript.turn
        # Only sessions are ever due, so memory is looked at when one lays it out anew.
        sees_memory = bool(turn and turn.seen and not turn.keep)
        is_large = max(len(transcript.visible), len(table.memory.rows)) >= LARGE_PAGES
        return is_large or sees_memory or transcript.remember is not None

    def run(self, session: SessionOps) -> Op[None]:
        sizes, circle = yield from session.decide(lambda pages: (_sizes(pages), circle_of(pages)))
        scopes = {scope.kind: scope for scope in session.scopes}
        for (kind, name), size in sizes.items():
            checkpoint = Checkpoint((yield from session.log.keys(scopes[kind])).indexes, name)
            yield from _renew(session, checkpoint, size, partial(_of_scope, session, kind, name))
        if circle:
            index = yield from current_index(session.context, circle._replace(session=""))
            checkpoint = yield from checkpoint_of(session.context, circle)
            if (size := len(index.words)) >= LARGE_PAGES:
                yield from _renew(session, checkpoint, size, partial(_of_circle, session, circle))


def _sizes(pages: Pages) -> dict[tuple[ScopeKind, str], int]:
    """Count how much was ever written to each large index, by its scope and its name."""
    sizes: dict[tuple[ScopeKind, str], int] = {
        (kind, "memory"): contents.table.revisions
        for kind, contents in pages.memory.items()
        if len(contents.table.rows) >= LARGE_PAGES
    }
    if len(pages.stored.visible) >= LARGE_PAGES:
        sizes["session", "history"] = pages.stored.next_page
    return sizes


def _renew(
    session: SessionOps, checkpoint: Checkpoint, size: int, build: Callable[[], Op[bytes | None]]
) -> Op[None]:
    log = session.log
    stored = yield from checkpoints.progress(log, checkpoint)
    if abs(size - stored) >= max(_LEAST_NEW, _SHARE_NEW * size):
        token = yield from checkpoints.claim(log, checkpoint)
        if body := (yield from build()):
            yield from checkpoints.publish(log, checkpoint, token, body, size)


def _of_scope(session: SessionOps, kind: ScopeKind, name: str) -> Op[bytes | None]:
    def gather(pages: Pages) -> tuple[ScopeSearch, tuple[int, str]]:
        table = pages.drafts[kind].table
        search = history_search(pages, {}) if name == "history" else memory_search(pages, kind)
        return search, (table.seq, table.commit_id)

    search, cursor = yield from session.decide(gather)
    if not cursor[0]:
        return None  # It was erased meanwhile.
    return checkpoints.with_cursor(cursor, (yield Blocking(search.dump)))


def _of_circle(session: SessionOps, circle: Circle) -> Op[bytes | None]:
    index = yield from current_index(session.context, circle._replace(session=""))
    body: bytes | None = (yield Blocking(index.dump)) if index.sessions else None
    return body
