"""Describes the writes that were refused, for a user's export."""

from __future__ import annotations

from clawvm.core.events import Rejection, WriteRejected
from clawvm.engine.personal.owner import Owner
from clawvm.engine.personal.stored import Stored, moment
from clawvm.engine.placements import Report


def rejected_in(owner: Owner, session: Stored) -> list[Report]:
    """Describe the refusals that a session recorded."""
    return [_describe(owner, at, each, session.id) for at, each in _rejections(session)]


def rejected_elsewhere(owner: Owner) -> list[Report]:
    """Describe the user's refused writes that only their memory or the shared one recorded."""
    found = _rejections(owner.memory)
    found += ((at, each) for at, each in _rejections(owner.shared) if owner.held(each.session, at))
    told = {
        (id, each) for id, session in owner.sessions.items() for _, each in _rejections(session)
    }
    return [
        _describe(owner, at, each, each.session)
        for at, each in sorted(found, key=lambda pair: pair[0])
        if each.session not in owner.withheld_sessions and (each.session, each) not in told
    ]


def _rejections(scope: Stored) -> list[tuple[float, Rejection]]:
    return [(at, event.rejection) for at, event in scope.events(WriteRejected)]


def _describe(owner: Owner, at: float, rejection: Rejection, session: str | None) -> Report:
    return {
        "at": moment(at),
        "scope": rejection.scope,
        # A page's name can tell of another speaker.
        "page": None if owner.has_company(session) else rejection.page,
        "op": rejection.op,
        "code": rejection.code,
    }
