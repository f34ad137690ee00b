"""Deleting whole scopes. It works on a full Redis."""

from __future__ import annotations

from collections.abc import Callable

import orjson

from clawvm.core.audit import record_of_scope
from clawvm.core.table import PageTable
from clawvm.store import ages, checkpoints, outbox, waiting
from clawvm.store.archive import garbage
from clawvm.store.archive.states import state_of
from clawvm.store.disk import purge_files
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.ledger import LedgerScript, add_ledger, keep_records
from clawvm.store.locks import END_STEP, current_hold
from clawvm.store.log import Log
from clawvm.store.transact import table_or_stub

_ERASE = LedgerScript("erase", allow_oom=True, durable=True)


def erase_scope(
    log: Log, scope: Scope, only_if: Callable[[PageTable], bool] | None = None
) -> Op[bool]:
    """Whether there was such a scope. `only_if` holds at the moment that it is deleted."""
    tried, remembered_by = False, None

    def forget() -> Op[None]:
        if remembered_by:
            yield from checkpoints.drop_remembered(log, scope.namespace, remembered_by)
        yield from outbox.forget(log, scope)
        yield from ages.forget(log, scope)

    while True:
        table = yield from table_or_stub(log, scope)
        if table.seq and only_if and not only_if(table):
            return False
        yield from waiting.erase(log, scope)
        names = yield from log.keys(scope)
        yield from log.link.send(("UNLINK", names.indexes, names.remembered_indexes))
        if state_of(table) == "absent":
            yield from log.link.send(("UNLINK", *names.restoring))
            yield from log.link.confirm(names.log)
            if tried:  # The script was sent twice, and the first did it.
                yield from forget()
            elif scope.kind == "user":  # One who had sessions and no memory is on record too.
                done = record_of_scope("erase_user", scope, None)
                yield from keep_records(log.link, scope.namespace, [done])
            return tried
        tried = True
        cursor, opened = (table.seq, table.commit_id), table.transcript.opened
        if opened and opened.user and table.transcript.remember is not None:
            # Before, as a later try would not know its user. And after, for a worker's race.
            remembered_by = opened.user
            yield from checkpoints.drop_remembered(log, scope.namespace, remembered_by)
        replica = log.replica(scope)
        if not current_hold.get().want([replica]):
            yield END_STEP
        keys = [*names.own, names.indexes, names.lent, *names.listings, names.partition.released]
        if opened and opened.user is not None:
            keys.append(replica.keys.partition.sessions_of(scope.namespace, opened.user))
            if (group := table.transcript.remember) is not None:
                keys.append(replica.keys.partition.remembered(scope.namespace, opened.user, group))
        archived = table.archived.object if table.archived else ""
        owner = opened.user if opened else None
        done = record_of_scope(
            "erase_user" if scope.kind == "user" else "erase_session", scope, owner
        )
        ledger = add_ledger(log.link, keys, names.partition, scope.namespace, scope.path, [done])
        arguments = (scope.path, *cursor, int(bool(only_if)), scope.id, archived)
        if (yield from log.link.call(_ERASE, keys, [*arguments, orjson.dumps(ledger)])):
            replica.forget()
            yield from log.link.send(("UNLINK", *names.restoring))
            yield from forget()
            return True


def purge(log: Log, namespace: str) -> Op[None]:
    """Finish an erasure, by getting its text out of Redis's files and out of the archive."""
    yield from purge_files(log.link)
    yield from garbage.purge(log, namespace)


def sessions_of(log: Log, namespace: str, user: str) -> Op[list[Scope]]:
    partitions = yield from log.partitions()
    members = yield from log.link.send(
        *(("SMEMBERS", partition.sessions_of(namespace, user)) for partition in partitions)
    )
    return [Scope.from_path(path.decode()) for paths in members for path in paths]


def listed_for_user(log: Log, session: Scope, user: str) -> Op[bool]:
    """Check that erasing a user would find this session, or that it is already gone."""
    keys = yield from log.keys(session)
    sessions = keys.partition.sessions_of(session.namespace, user)
    listed, exists = yield from log.link.send(
        ("SISMEMBER", sessions, session.path), ("EXISTS", keys.log)
    )
    return bool(listed or not exists)


def sessions_extending(log: Log, session: Scope) -> Op[set[Scope]]:
    """The sessions whose ids are this one's, then "/" or "|" and more. Redis does the matching."""
    pattern = f"{session.path}%[27][FC]?*"
    partitions = yield from log.partitions()
    cursors = {partition.scopes(session.namespace): 0 for partition in partitions}
    found: set[Scope] = set()
    while cursors:
        replies = yield from log.link.send(
            *(("ZSCAN", key, at, "MATCH", pattern, "COUNT", 1_000) for key, at in cursors.items())
        )
        found |= {Scope.from_path(path.decode()) for _, pairs in replies for path in pairs[::2]}
        cursors = {key: int(at) for key, (at, _) in zip(cursors, replies, strict=True) if int(at)}
    return found
