"""How one namespace's keys fall on a real cluster of three shards, and would on other sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from benchmarks.long_session import messages_of
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.store.keys import PARTITIONS, Partition
from tests.support.topologies import Cluster

SESSIONS = 3_000
SHARDS = (2, 3, 4, 6, 8, 12)


def fullest(counts: Sequence[int], shards: int) -> float:
    """Against an even share."""
    return round(max(counts) * shards / sum(counts), 2)


def partitions_on(shards: int) -> list[int]:
    slots = (key_slot(Partition(number).prefix.encode()) for number in range(PARTITIONS))
    return list(Counter(slot * shards // REDIS_CLUSTER_HASH_SLOTS for slot in slots).values())


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, object]:
    with Cluster(replicas=0) as cluster, ClawVM(cluster.url) as vm:  # type: ignore[no-untyped-call]
        for number in range(SESSIONS):
            vm.session(f"ticket-{number}", user=f"user-{number}").assemble(messages_of(0))
        keys = [node.command("DBSIZE") for node in cluster.nodes]
    return {
        "sessions": SESSIONS,
        "keys": keys,
        "fullest": fullest(keys, len(keys)),
        "fullest_by_partitions": {n: fullest(partitions_on(n), n) for n in SHARDS},
    }
