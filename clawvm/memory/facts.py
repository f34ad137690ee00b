"""Finds the pages that workers drew from a user's sessions, and the versions that cite one."""

from __future__ import annotations

from collections.abc import Collection

from clawvm.core.memory import MemoryRow, MemoryTable, Revision
from clawvm.core.pages import message_number


def current_facts(table: MemoryTable, group: str) -> dict[str, MemoryRow]:
    """Return a group's facts, newest first, but for those that anyone else has written to."""
    rows = ((page, row) for page, row in reversed(table.rows.items()) if row.live)
    return {page: row for page, row in rows if row.head.drawn and row.head.drawn.group == group}


def cited_by(revision: Revision, session: str) -> set[int]:
    """Return the messages of a session that a version of a fact was drawn from."""
    if revision.session != session:
        return set()
    return set(filter(None, map(message_number, revision.sources)))


def drawn_from(
    table: MemoryTable, session: str, messages: Collection[int] | None
) -> dict[str, int]:
    """Map each page that was drawn from these messages, or any of the session's, to a version.

    All through that version have to be erased with them. Only a fact that was drawn later, from
    other messages, is known not to hold their text.
    """
    found = {}
    for page, row in table.rows.items():
        if not (row.revisions and row.revisions[0].drawn):
            continue
        for version, revision in enumerate(row.revisions, 1):
            cited = cited_by(revision, session)
            if cited and (messages is None or not cited.isdisjoint(messages)):
                later = row.revisions[version : version + 1]
                ends_here = version <= row.erased_through or (later and later[0].drawn)
                found[page] = version if ends_here else row.version
    return found
