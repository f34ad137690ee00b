"""Tells cheaply whether a session has changed, for a page that follows it."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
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
    }
