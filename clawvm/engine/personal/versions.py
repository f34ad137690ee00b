"""Describes memory pages and their versions for a user's export."""

from __future__ import annotations

from collections.abc import Container, Iterable

from clawvm.core.memory import MemoryRow, Revision
from clawvm.engine.personal.stored import Stored, moment
from clawvm.engine.placements import Report
from clawvm.memory.contents import Contents


def describe_pages(
    scope: Stored, strangers: Container[str] = (), their_sessions: Container[str] = ()
) -> list[Report]:
    """Describe a scope's pages, but for what came from these groups of strangers or sessions."""

    def is_a_strangers(revision: Revision) -> bool:
        drawn = revision.drawn
        return revision.session in their_sessions or bool(drawn and drawn.group in strangers)

    pages, contents = [], Contents(scope.draft)
    for page, row in sorted(scope.table.memory.rows.items()):
        if row.revisions and not any(map(is_a_strangers, row.revisions)):
            erased = row.erased_through == row.version
            pages.append(
                {
                    "page": page,
                    "state": "current" if row.live else "erased" if erased else "archived",
                    "content": contents.get(page) if row.live else None,
                    "versions": [_version(scope, row, n) for n in range(1, row.version + 1)],
                }
            )
    return pages


def shared_writes_from(shared: Stored, sessions: Iterable[Stored]) -> list[Report]:
    """Describe what these sessions wrote to the shared memory, and none of the rest of it."""
    started = {session.id: session.started for session in sessions}
    return [
        {"page": page, **_version(shared, row, version)}
        for page, row in sorted(shared.table.memory.rows.items())
        for version, revision in enumerate(row.revisions, 1)
        if revision.session in started and revision.at >= started[revision.session]
    ]


def _version(scope: Stored, row: MemoryRow, version: int) -> Report:
    """Describe one write. An append or a merge has only what it added, so no text repeats."""
    revision, erased = row.revisions[version - 1], version <= row.erased_through
    return {
        "version": version,
        "at": moment(revision.at),
        "op": revision.op,
        "by": revision.by,
        "drawn": revision.drawn is not None,
        "type": revision.type,
        "session": revision.session,
        "sources": list(revision.sources),
        "erased": erased,
        "written": None if erased else scope.draft.text(revision.ref),
        "structured": None if erased else scope.draft.text(revision.structured),
    }
