"""Waiting for Redis's replicas to hold what an earlier try of an operation may have written."""

from __future__ import annotations

from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log


def confirm_scope(log: Log, scope: Scope) -> Op[None]:
    """Wait for the replicas of the server that holds a scope."""
    yield from log.link.confirm((yield from log.keys(scope)).log)


def confirm_every_shard(log: Log) -> Op[None]:
    """Wait for the replicas of each shard of a cluster. Any other Redis has nothing to add."""
    if log.link.topology.sharded:
        for partition in (yield from log.partitions()):
            yield from log.link.confirm(partition.outbox)
