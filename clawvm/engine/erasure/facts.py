"""Erasing the facts that were drawn from erased messages. See `engine/tasks/facts.py`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import FactsClaimed
from clawvm.engine.context import Context
from clawvm.engine.erasure.traces import erase_from_sessions
from clawvm.memory.erasure import erase_versions
from clawvm.memory.facts import drawn_from
from clawvm.store.effects import Op
from clawvm.store.transact import transact


def erase_facts(
    context: Context,
    user: str,
    session: str,
    messages: Collection[int] | None = None,
    *,
    expired: bool = False,
) -> Op[None]:
    """Erase what was drawn from these messages of a session, by default from any.

    Call it once they are erased or their session is withdrawn, so that no more can be drawn.
    """

    def decision(drafts: Sequence[Draft]) -> list[str]:
        draft, table = drafts[0], drafts[0].table.memory
        draft.exclusive(guards.FACTS)
        draft.acknowledges = True
        if table.facts_claim:
            draft.events.append(FactsClaimed())  # Its worker may have read the messages before.
        drawn = drawn_from(table, session, messages)
        for page, through in drawn.items():
            if through > table.rows[page].erased_through:
                erase_versions(draft, page, through)
        return list(drawn)

    scope = context.scope("user", user)
    pages, _, table = yield from transact(context.log, [scope], decision)
    if pages:
        yield from erase_from_sessions(context, scope, pages, table.seq, expired=expired)
