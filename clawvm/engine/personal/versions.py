"""Describes memory pages and their versions for a user's export."""

from __future__ import annotations

from collections.abc import Mapping

from clawvm.engine.personal.own_text import OwnText
from clawvm.engine.personal.stored import Stored, moment
from clawvm.engine.placements import Report
from clawvm.memory.contents import Contents


def describe_pages(scope: Stored, pages: Mapping[str, OwnText]) -> list[Report]:
    """Describe the pages that the user has written to, with only their own text."""
    described, contents = [], Contents(scope.draft)
    for page, own in pages.items():
        if own.added:
            row = own.row
            erased = row.erased_through == row.version
            described.append(
                {
                    "page": page,
                    "state": "current" if row.live else "erased" if erased else "archived",
                    "content": own.without_others(contents.get(page)) if row.live else None,
                    "versions": describe_versions(scope, own),
                }
            )
    return described


def describe_versions(scope: Stored, own: OwnText) -> list[Report]:
    """Describe the user's writes. An append or a merge has only what it added."""
    described: list[Report] = []
    for version, added in own.added.items():
        revision, erased = own.row.revisions[version - 1], version <= own.row.erased_through
        # A short form stands for the whole page, with whatever others wrote before.
        all_theirs = not erased and len(described) == version - 1
        described.append(
            {
                "version": version,
                "at": moment(revision.at),
                "op": revision.op,
                "by": revision.by,
                "drawn": revision.drawn is not None,
                "type": revision.type,
                "session": revision.session,
                "sources": list(revision.sources),
                "erased": erased,
                "written": added,
                "in_part": not erased and added != scope.draft.text(revision.ref),
                "structured": scope.draft.text(revision.structured) if all_theirs else None,
            }
        )
    return described
