"""Tells cheaply whether a session has changed, for a page that follows it."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.core.table import PageTable
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.store.effects import Op
from clawvm.store.transact import table_or_stub


def pulse(caller: Caller, id: str) -> Op[Report]:
    """Name a session's latest commit. It reads no text, and leaves an archived session there."""
    engine = caller.engine
    table = yield from table_or_stub(engine.log, engine.context.scope("session", id))
    transcript = table.transcript
    if not table.seq:
        raise InvalidInputError(f"There is no session {id!r} any more.", code="NOT_FOUND")
    if caller.user:
        engine.session(id, user=caller.user).settings.require_owner(transcript)
    return {
        "commit": table.commit_id,
        "turns": transcript.turn.turn if transcript.turn else 0,
        "archived": bool(table.archived),
        "erasures": (yield from _erasures(caller, table)),
    }


def _erasures(caller: Caller, session: PageTable) -> Op[Report]:
    """Give each scope that a session shows a mark, which changes when text in it is erased."""
    engine, transcript, marks = caller.engine, session.transcript, {}
    if not session.archived:
        # When it began tells it from an erased session of the same id.
        marks["session"] = f"{session.memory.erased_at} {transcript.times[:1]}"
    owner = transcript.opened.user if transcript.opened else None
    scope = engine.context.scope
    for each in [scope("shared"), *([scope("user", owner)] if owner else [])]:
        marks[each.kind] = str((yield from table_or_stub(engine.log, each)).memory.erased_at)
    return marks
