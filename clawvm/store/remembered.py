"""The listing of a user's remembering sessions, which tells a searcher what has changed."""

from __future__ import annotations

from functools import lru_cache

from clawvm.store.effects import Command, Op
from clawvm.store.keys import Partition, Scope
from clawvm.store.log import Log


def positions(log: Log, namespace: str, user: str, group: str) -> Op[dict[str, bytes]]:
    """Map each session's id to a mark that changes whenever its messages do."""
    partitions = len((yield from log.partitions()))
    listings = yield from log.link.send(*_reads(partitions, namespace, user, group))
    return {
        session.decode(): position
        for listing in listings
        for session, position in zip(listing[::2], listing[1::2], strict=True)
    }


def is_listed(log: Log, session: Scope, user: str, group: str) -> Op[bool]:
    """Check that the group's other sessions would find this one, or that it is already gone."""
    keys = yield from log.keys(session)
    listing = keys.partition.remembered(session.namespace, user, group)
    listed, exists = yield from log.link.send(
        ("HEXISTS", listing, session.id), ("EXISTS", keys.log)
    )
    return bool(listed or not exists)


@lru_cache(maxsize=64)
def _reads(partitions: int, namespace: str, user: str, group: str) -> list[Command]:
    keys = (Partition(number).remembered(namespace, user, group) for number in range(partitions))
    return [("HGETALL", key.encode()) for key in keys]
