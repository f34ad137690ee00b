"""What each tenant stores, and what all clients have done. The scripts keep these figures."""

from __future__ import annotations

import logging
import math
import random
import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import orjson

from clawvm.core.errors import ArchiveError
from clawvm.core.events import Event, TurnTaken
from clawvm.store.archive.dumps import dump_scope
from clawvm.store.archive.reading import dump_whole
from clawvm.store.archive.states import STUB
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.ledger import LedgerScript, add_ledger
from clawvm.store.limits import recorded_bytes
from clawvm.store.log import Log

_COUNT = LedgerScript("count", allow_oom=True)
_MOST_TRIES = 5

_log = logging.getLogger("clawvm")


class Totals(NamedTuple):
    """The figures of a whole store."""

    stored: Counter[str]
    """Bytes, by namespace."""
    counts: Counter[str]
    live: int
    archived: int
    released: int
    """Objects in the archive that wait to be deleted."""


def stored_bytes(log: Log, namespace: str) -> Op[int]:
    """Add up the bytes of a namespace's commits and text, in Redis and in the archive."""
    unrecorded = yield from count_older_scopes(log, namespace)
    return unrecorded + (yield from recorded_bytes(log, namespace))


def totals(log: Log) -> Op[Totals]:
    """Read the figures in one round trip, whose size does not depend on the number of sessions."""
    replies = yield from log.link.send(
        *(
            command
            for each in (yield from log.partitions())
            for command in (
                ("HGETALL", each.usage),
                ("HGETALL", each.counts),
                ("ZCARD", each.live),
                ("ZCARD", each.released),
            )
        )
    )
    counts, live = _added(replies[1::4]), sum(replies[2::4])
    archived = max(0, counts.pop("sessions", 0) - live)
    return Totals(_added(replies[::4]), counts, live, archived, sum(replies[3::4]))


def counts_of(drafted: Iterable[Event]) -> dict[str, int]:
    """Say what a commit adds to each counter."""
    for turn in drafted:
        if type(turn) is TurnTaken:
            counts = {"turns": 1, "tokens": turn.tokens, "cached_tokens": turn.cached}
            if turn.repack:
                counts[f"repacks {turn.repack}"] = 1
            for fault in turn.faults:
                counts[f"faults {fault.kind}"] = counts.get(f"faults {fault.kind}", 0) + 1
            return counts
    return {}


def count_older_scopes(log: Log, namespace: str, deadline: float = math.inf) -> Op[int]:
    """Measure the scopes that format version 1 stored, which kept no sizes.

    Until the manifest is raised, a release that keeps none may write. So nothing is recorded, and
    their bytes are returned instead.
    """
    if namespace in log.tenants.counted:
        return 0
    if not log.manifest.is_current:
        yield from log.manifest.read()
    partitions, unrecorded = (yield from log.partitions()), 0
    random.shuffle(partitions)  # Several processes may be at it.
    lengths = yield from log.link.send(
        *(("ZCARD", each.scopes(namespace)) for each in partitions),
        *(("HLEN", each.sizes(namespace)) for each in partitions),
    )
    for partition, listed, sized in zip(
        partitions, lengths, lengths[len(partitions) :], strict=False
    ):
        if listed == sized:
            continue
        paths, known = yield from log.link.send(
            ("ZRANGE", partition.scopes(namespace), 0, -1), ("HKEYS", partition.sizes(namespace))
        )
        for scope in (Scope.from_path(path.decode()) for path in set(paths).difference(known)):
            if time.monotonic() > deadline:
                return unrecorded
            if log.manifest.is_current:
                yield from _count(log, scope)
            else:
                unrecorded += (yield from dump_scope(log, scope)).size
    if log.manifest.is_current:
        log.tenants.counted.add(namespace)
    return unrecorded


def _count(log: Log, scope: Scope) -> Op[None]:
    keys = yield from log.keys(scope)
    names = [keys.log, keys.partition.scopes(scope.namespace), keys.partition.live]
    ledger = orjson.dumps(add_ledger(log.link, names, keys.partition, scope.namespace, keys.path))
    for _ in range(_MOST_TRIES):
        dump = yield from dump_scope(log, scope)
        last = dump.entries[-1].id if dump.entries else ""
        is_stub = bool(dump.entries) and dump.entries[0].id.startswith(STUB)
        try:
            size = (yield from dump_whole(log, scope)).size if is_stub else dump.size
        except ArchiveError as error:
            _log.warning("%r is left out of its tenant's stored bytes: %s", scope, error)
            return
        is_live = int(scope.kind == "session" and not is_stub)
        if (yield from log.link.call(_COUNT, names, [ledger, last, size, is_live])):
            return


def _added(hashes: Iterable[list[bytes]]) -> Counter[str]:
    total = Counter[str]()
    for fields in hashes:
        for name, value in zip(fields[::2], fields[1::2], strict=True):
            total[name.decode()] += int(value)
    return total
