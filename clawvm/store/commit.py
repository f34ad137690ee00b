"""Writing one draft to its scope's log."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from clawvm.core import events
from clawvm.core.actors import actor_now
from clawvm.core.audit import records_of_commit
from clawvm.core.draft import Draft
from clawvm.core.errors import StoreUnavailableError, WriteRejectedError
from clawvm.core.events import Commit
from clawvm.core.events.codec import is_use
from clawvm.core.texts import fingerprint
from clawvm.store import checkpoints, limits, snapshots, usage
from clawvm.store.archive.reading import bring_back
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.ledger import LedgerScript, add_ledger
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import Cursor, Replica, parse_entries

KEY_LIFETIME = 7 * 24 * 3600

OWNER = "owner"
"""The guard that a claim writes. Every commit to a session reads it."""

_COMMIT = LedgerScript("commit", durable=True)
_ERASING_COMMIT = LedgerScript("commit", allow_oom=True, durable=True)
_CHANGES_MESSAGES = frozenset(
    {events.Remembering, events.MessageAdded, events.Branched, events.Reset, events.PageErased}
    | {events.Claimed, events.Embedded}  # What they find by meaning.
)
_ERASES_WORDS = frozenset({events.PageErased})
_MOST_RETURNS = 4
_HOST = socket.gethostname()
_PROPAGATOR = TraceContextTextMapPropagator()


class Written(NamedTuple):
    seq: int
    repeat: bool = False
    """An earlier commit with the same idempotency key stands in for this one."""


def commit(
    log: Log, replica: Replica, draft: Draft, watched: Sequence[Replica]
) -> Op[Written | None]:
    """None if the draft was made from a table that has since changed in a way that matters."""
    keys, cursor = replica.keys, replica.cursor
    watch = [each.table.commit_id for each in watched]  # As the decision saw them, so before I/O.
    if not log.manifest.is_current:
        yield from log.manifest.upgrade()
    writer = f"{_HOST}/{os.getpid()}"
    at = int(time.time() * 1000) / 1000
    own = Commit(
        0, os.urandom(8).hex(), at, writer, draft.events, _traceparent(), actor=actor_now()
    )
    joins = _joins(replica, draft)
    header = _header(own, cursor, draft)
    # Only sessions have work for workers, or go idle. Other scopes are listed once.
    in_use = replica.scope.kind == "session" and any(map(is_use, draft.events))
    if in_use or not cursor[0]:
        header["scope"] = keys.path
        header["live"] = replica.scope.kind == "session"
    header["watch"] = watch
    header["joins"] = list(joins.values())
    remembered = _remembered(replica, draft)
    if remembered:
        header["session"] = replica.scope.id
    indexes = [] if _ERASES_WORDS.isdisjoint(map(type, draft.events)) else [keys.indexes]
    if indexes:
        header["erases"] = True
    # Repeating an erasure that was cut off between the two finishes it.
    owner = replica.table.transcript.opened if indexes and remembered else None
    texts: list[str | bytes] = []
    for pair in draft.texts.items():
        texts += pair
    snapshot = b""
    erases = type(draft.events[-1]) in (
        events.PageErased,
        events.CopiesErased,
        events.FactsClaimed,
        events.Withdrawn,
        events.StageRedacted,
    )
    asked = type(draft.events[-1]) is events.SnapshotTaken
    if asked or (not erases and snapshots.is_due(replica.table, replica.snapshot_seq)):
        snapshot = snapshots.dump(replica.table)
    names = [*keys.own, *keys.listings, *[each.keys.log for each in watched]]
    names += [*joins, *remembered, *indexes]
    if leaves := _leaves(replica, draft):
        header["leaves"] = list(leaves.values())
        names += leaves
    scope, entry = replica.scope, events.encode(own)
    records = records_of_commit(scope, _owner(replica, draft.events), replica.table, draft.events)
    header["ledger"] = add_ledger(
        log.link, names, keys.partition, scope.namespace, keys.path, records
    )
    header["size"] = len(entry) + sum(map(len, draft.texts.values()))
    header["limited"] = not erases and limits.is_limited(draft.events)
    header["counts"] = usage.counts_of(draft.events)
    script = _ERASING_COMMIT if erases else _COMMIT
    status, entries, *detail = yield from _send(
        log, scope, script, names, header, [entry, snapshot, *texts]
    )
    if owner and owner.user:
        yield from checkpoints.drop_remembered(log, replica.scope.namespace, owner.user)
    if status == b"replaced":
        replica.forget()
        return None
    missed = parse_entries(entries) if entries else []
    if status == b"behind":
        while more := (yield from log.after(keys, (missed[-1].seq, missed[-1].id))):
            missed += more
    seq = next((each.seq for each in missed if each.id == own.id), 0) if missed else 0
    if status == b"written" and not seq:
        seq = cursor[0] + len(missed) + 1
        missed.append(Commit(seq, *own[1:]))
    replica.advance(cursor, missed)
    if seq and snapshot:
        replica.snapshot_seq = cursor[0]
    if status == b"repeat" and draft.once:
        return _first_use(detail[0], draft.once.digest)
    if status == b"over":
        raise limits.over_limit(scope.namespace, header["size"], detail[0], draft.events)
    return Written(seq) if seq else None


def _send(
    log: Log,
    scope: Scope,
    script: Script,
    keys: list[str],
    header: dict[str, Any],
    rest: list[str | bytes],
) -> Op[Any]:
    """Run the script. If the session has been archived, bring it back and send the same again.

    Deciding anew could store a commit twice, whose first try was archived with the session.
    """
    header["counted"] = scope.namespace in log.tenants.counted
    if header["limited"] and log.link.topology.sharded:
        room = yield from limits.take_room(log, scope.namespace, header["size"])
        if room is not None and not header["counted"]:
            yield from usage.count_older_scopes(log, scope.namespace)
            log.tenants.room.pop(scope.namespace, None)
            room = yield from limits.take_room(log, scope.namespace, header["size"])
        header |= {"sharded": True} | ({} if room is None else {"room": room})
    for _ in range(_MOST_RETURNS):
        reply = yield from log.link.call(script, keys, [orjson.dumps(header), *rest])
        if reply[0] == b"archived":
            yield from bring_back(log, scope)
        elif reply[0] == b"uncounted":
            yield from usage.count_older_scopes(log, scope.namespace)
            header["counted"] = True
        else:
            return reply
    raise StoreUnavailableError(
        f"Redis has no room to keep session {scope.id!r} in memory. Raise its maxmemory.",
        code="STORE_FULL",
    )


def _header(own: Commit, cursor: Cursor, draft: Draft) -> dict[str, Any]:
    header: dict[str, Any] = {
        "id": own.id,
        "seq": cursor[0],
        "after": cursor[1],
        "reads": [*draft.reads, OWNER],
        "writes": list(draft.writes),
    }
    if draft.deletes or draft.delete_prefixes:
        header["deletes"] = draft.deletes
        header["patterns"] = [f"{prefix}*" for prefix in draft.delete_prefixes]
    if once := draft.once:
        header["key"] = fingerprint(once.key)
        header |= {"digest": once.digest} if once.claims else {}
        header["ttl"] = KEY_LIFETIME
    return header


def _joins(replica: Replica, draft: Draft) -> dict[str, str]:
    """The indexes that a scope enters with this commit, each with its member."""
    scope, partition = replica.scope, replica.keys.partition
    joins = {} if replica.table.seq else {partition.namespaces: scope.namespace}
    if (user := _owner(replica, draft.events)) is not None and user != _owner(replica):
        joins[partition.sessions_of(scope.namespace, user)] = replica.keys.path
    return joins


def _leaves(replica: Replica, draft: Draft) -> dict[str, tuple[str, str]]:
    """The guest's indexes that a claimed session leaves, each with a command and its member."""
    guest, group = _owner(replica), replica.table.transcript.remember
    if guest is None or OWNER not in draft.writes:
        return {}
    scope, partition = replica.scope, replica.keys.partition
    leaves = {partition.sessions_of(scope.namespace, guest): ("SREM", scope.path)}
    if group is not None:
        leaves[partition.remembered(scope.namespace, guest, group)] = "HDEL", scope.id
    return leaves


def _owner(replica: Replica, drafted: Sequence[events.Event] = ()) -> str | None:
    """The session's user, once these events are applied."""
    for event in drafted:
        if type(event) is events.SessionOpened or type(event) is events.Claimed:
            return event.user
    opened = replica.table.transcript.opened
    return opened.user if opened else None


def _remembered(replica: Replica, draft: Draft) -> list[str]:
    """The listing that must show this commit, if it changes what other sessions can find."""
    group = replica.table.transcript.remember
    for event in draft.events:
        if type(event) is events.Remembering:
            group = event.group
    if group is None or _CHANGES_MESSAGES.isdisjoint(map(type, draft.events)):
        return []
    user = _owner(replica, draft.events) or ""
    return [replica.keys.partition.remembered(replica.scope.namespace, user, group)]


def _first_use(receipt: bytes, digest: str) -> Written:
    seq, first_digest = receipt.decode().split()
    if first_digest != digest:
        raise WriteRejectedError(
            "This key was already used for other operations. Use a new key for each request.",
            code="KEY_REUSED",
        )
    return Written(int(seq), repeat=True)


def _traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")
