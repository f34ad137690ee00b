"""Erasing the facts that were drawn from erased messages."""

from __future__ import annotations

from collections.abc import Collection

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import FactsClaimed
from clawvm.memory.erasure import erase_versions
from clawvm.memory.facts import drawn_from


def erase_facts(draft: Draft, session: str, messages: Collection[int] | None) -> list[str]:
    """Erase in a user's scope what was drawn from these messages, or from any of a session's.

    Call it once the messages are erased. It returns the pages, even if an earlier try erased them.
    """
    table = draft.table.memory
    draft.exclusive(guards.FACTS)
    if table.facts_claim:
        draft.events.append(FactsClaimed())  # Its worker may have read the messages before.
    drawn = drawn_from(table, session, messages)
    for page, through in drawn.items():
        if through > table.rows[page].erased_through:
            erase_versions(draft, page, through)
    return list(drawn)
