"""Erasing a session together with those that an adapter made for its subagents."""

from __future__ import annotations

import re
from functools import partial

from clawvm.core.errors import AccessDeniedError
from clawvm.core.table import PageTable
from clawvm.engine.context import Context
from clawvm.engine.erasure.borrowed import erase_with_copies
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_extending
from clawvm.store.keys import Scope
from clawvm.store.transact import table_or_stub

# Format 1 did not record a session's parent, so there the random part of its id has to tell.
_AGENT_RUN = r"/[^/]*-[0-9a-f]{32}"
_GRAPH_TASKS = r"(\|[^|:]+:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\|\d+)?)+"
_RANDOM_SUFFIX = re.compile(f"{_AGENT_RUN}|{_GRAPH_TASKS}")


def erase_conversation(context: Context, session: Scope, user: str | None = None) -> Op[bool]:
    """Erase a session and its subagents'. Given a `user`, only what is theirs."""

    def is_theirs(table: PageTable) -> bool:
        if not table.transcript.opened or table.transcript.opened.user != user:
            raise AccessDeniedError(f"Session {session.id!r} is not this user's.")
        return True

    # The parent goes last, so that a second try still knows its owner.
    erased = yield from _erase_sub_sessions(context, session, user)
    only_if = None if user is None else is_theirs
    return (yield from erase_with_copies(context, session, only_if)) or erased


def _erase_sub_sessions(context: Context, parent: Scope, user: str | None) -> Op[bool]:
    candidates = yield from sessions_extending(context.log, parent)
    if not candidates:
        return False
    # A graph whose agents are all subgraphs has no session under the thread's own id.
    main = (yield from table_or_stub(context.log, parent)).transcript.opened
    if main and user is not None and main.user != user:
        return False

    def belongs(session: Scope, table: PageTable) -> bool:
        opened = table.transcript.opened
        if not opened or (user is not None and opened.user != user):
            return False
        same_owner = not main or opened.user in (None, main.user)
        if opened.parent is not None:
            return same_owner and opened.parent == parent.id
        return same_owner and bool(_RANDOM_SUFFIX.fullmatch(session.id, len(parent.id)))

    erased = False
    for session in candidates:
        erased |= yield from erase_with_copies(context, session, partial(belongs, session))
    return erased
