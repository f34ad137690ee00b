"""Going through the scopes that a caller may see, a bounded step at a time.

Archived sessions stay where they are, and nothing that is read enters the cache that turns use.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.core.events import Commit, decode
from clawvm.core.transcript import Transcript
from clawvm.engine.past_turns import COMMITS_PER_READ
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector.ownership import require_own
from clawvm.store.archive.reading import dump_whole
from clawvm.store.archive.states import STUB
from clawvm.store.effects import Blocking, Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.transact import table_or_stub

SCOPES_PER_STEP = 100

# These spoil one scope, and must not hide the others.
_DAMAGE = ("ARCHIVE_MISSING", "ARCHIVE_DAMAGED", "STORE_FORMAT")


class Reach(NamedTuple):
    """The scopes to go through."""

    scopes: Iterable[Scope]
    user: str | None
    """If set, sessions must be this user's."""

    def admits(self, transcript: Transcript) -> bool:
        """Check a session as it was read, since its id may have changed hands after the listing."""
        being_erased = transcript.withdrawn and not transcript.withdrawn.until_used
        opened = transcript.opened
        return opened is not None and self.user in (None, opened.user) and not being_erased


def key_of(scope: Scope) -> str:
    """Name a scope so that memory sorts before sessions, and a write moves nothing in the order."""
    return f"{'session' if scope.kind == 'session' else 'memory-' + scope.kind}:{scope.id}"


def tenant_or_user(caller: Caller, user: str | None, since: float = 0) -> Op[Reach]:
    """List a user's scopes, or else the tenant's, without the sessions last used before a time."""
    engine, user = caller.engine, caller.acting_for(user)
    written = yield from engine.log.scopes(engine.namespace)
    scopes = list(written)
    if user is not None:
        own = yield from sessions_of(engine.log, engine.namespace, user)
        shared = [engine.context.scope("shared")] if caller.user else []
        scopes = [s for s in (*own, engine.context.scope("user", user), *shared) if s in written]
    return Reach([s for s in scopes if s.kind != "session" or written[s] >= since], user)


def session_and_memory(caller: Caller, id: str) -> Op[Reach]:
    """List a session, and the other scopes whose memory it sees."""
    engine, scope = caller.engine, caller.engine.context.scope
    opened = (yield from table_or_stub(engine.log, scope("session", id))).transcript.opened
    if not opened:
        problem = f"There is no session {id!r} in namespace {engine.namespace!r}."
        raise InvalidInputError(problem, code="NOT_FOUND")
    require_own(caller, id, opened.user)
    owners = [scope("user", opened.user)] if opened.user else []
    return Reach([scope("session", id), *owners, scope("shared")], caller.user)


def commits_in_place(log: Log, scope: Scope, first: int = 1) -> Op[list[Commit]]:
    """Read a session's log from `first` on, without its text.

    If it is archived, or moves meanwhile, all of it is read and every commit is returned.
    """
    keys = yield from log.keys(scope)
    commits = yield from log.between(keys, first, first + COMMITS_PER_READ - 1)
    while commits and not commits[0].id.startswith(STUB):
        last = commits[-1]
        more = yield from log.between(keys, last.seq, last.seq + COMMITS_PER_READ)
        if not more or more[0].id != last.id:
            break
        commits += more[1:]
        if len(more) <= COMMITS_PER_READ:
            return commits
    dump = yield from dump_whole(log, scope)
    whole: list[Commit] = yield Blocking(lambda: [decode(*each) for each in dump.entries])
    return whole


def take_step(reach: Reach, start: str, visit: Callable[[Scope], Op[float]]) -> Op[Report]:
    """Visit the scopes from the key `start` on, and say where the next step starts.

    `visit` returns the share of a step's work that it took.
    """
    scopes: list[Scope] = yield Blocking(partial(sorted, reach.scopes, key=key_of))
    at = first = bisect_left(scopes, start, key=key_of)
    work, unreadable = 0.0, []
    while at < min(len(scopes), first + SCOPES_PER_STEP) and work < 1:
        try:
            work += yield from visit(scopes[at])
        except StoreUnavailableError as error:
            if error.code not in _DAMAGE:
                raise
            unreadable.append(f"{scopes[at].kind} {scopes[at].id}".strip())
        at += 1
    following = key_of(scopes[at]) if at < len(scopes) else None
    return {"done": at, "total": len(scopes), "next": following, "unreadable": unreadable}
