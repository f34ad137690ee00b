"""Erases a memory page: its text goes, and its versions stay as a record that it was there."""

from __future__ import annotations

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import PageErased
from clawvm.core.vectors import vectors_ref


def erase_versions(draft: Draft, page: str, through: int = 0, *, expired: bool = False) -> bool:
    """Erase a page's versions, all or `through` one, and return whether there was text to erase.

    The event is written anyway, to fence staged writes.
    """
    row = draft.table.memory.rows.get(page)
    revisions = row.revisions[row.erased_through : through or None] if row else []
    draft.deletes += [ref for each in revisions for ref in (each.ref, each.structured) if ref]
    draft.deletes.append(vectors_ref("user", page))
    draft.exclusive(guards.page(page))
    draft.writes |= {guards.shape(page), guards.PINNED, guards.MEMORY, guards.ERASURE}
    draft.events.append(PageErased(page=page, through=through, expired=expired))
    return bool(revisions)
