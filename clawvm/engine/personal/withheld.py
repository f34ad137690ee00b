"""Lists what an export left out, for the operator. It may name other people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from clawvm.engine.personal.own_text import OwnText
from clawvm.engine.personal.owner import Owner


class Withheld(NamedTuple):
    """What an operator can look into, to settle whose it is."""

    speakers: list[str]
    """The names, and the proxy's groups for end users, that are not known to be the user's."""
    sessions: list[str]
    writes: Mapping[str, int]
    """How many writes were left out of each page, by its scope and id."""


def withheld_from(owner: Owner) -> Withheld:
    """Gather what was not taken for the owner's."""
    writes: Counter[str] = Counter()
    scopes: list[tuple[str, Mapping[str, OwnText]]] = [("user", owner.user_pages)]
    scopes += (("session", pages) for pages in owner.session_pages.values())
    for scope, pages in scopes:
        for page, own in pages.items():
            writes[f"{scope}:{page}"] += own.row.version - len(own.added)
    for page, own in owner.shared_pages.items():
        made = sum(each.session in owner.sessions for each in own.row.revisions)
        writes[f"shared:{page}"] += made - len(own.added)
    for session in owner.sessions.values():
        if owner.has_company(session.id):
            writes.update(f"{scope}:{write['page']}" for scope, write in session.staged_writes())
    names = owner.other_groups.union(*(each.names for each in owner.other_speakers.values()))
    return Withheld(sorted(names), sorted(owner.withheld_sessions), +writes)
