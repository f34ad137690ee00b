"""What a script keeps beside its change: sizes, counters and audit records. See `ledger.lua`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib import resources
from typing import Any

import orjson

from clawvm.core.audit import KEEP_SECONDS, MOST_RECORDS, Action, Record
from clawvm.store.effects import Op
from clawvm.store.keys import Partition
from clawvm.store.redis.link import Link, Script

_FUNCTIONS = (resources.files("clawvm.store") / "lua" / "ledger.lua").read_text("utf-8")
# A cluster has a trail in each partition, and the shared scope's records are all in one of them.
_CLUSTER_SHARE = 10


class LedgerScript(Script):
    """A script that may call the functions of `ledger.lua`."""

    def __init__(self, name: str, *, allow_oom: bool = False, durable: bool = False) -> None:
        super().__init__(name, allow_oom=allow_oom, durable=durable)
        self.source = self.source.replace("\n", f"\n{_FUNCTIONS}", 1)
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


_AUDIT = LedgerScript("audit", allow_oom=True, durable=True)


def add_ledger(
    link: Link,
    keys: list[str],
    partition: Partition,
    namespace: str,
    path: str = "",
    records: Iterable[Record] = (),
) -> dict[str, Any]:
    """Add the ledger's keys to a script's, and return the argument that describes them.

    One server keeps the totals in one place, where every script can check them. On a cluster a
    script reaches only its own partition, so each has its share.
    """
    sharded = link.topology.sharded
    home = partition if sharded else Partition(0)
    trails: dict[Action, list[int | str]] = {}
    for record in records:
        most = MOST_RECORDS[record["action"]] // (_CLUSTER_SHARE if sharded else 1)
        trails.setdefault(record["action"], [most]).append(spell(record))
    first = len(keys) + 1
    keys += _keys(partition, home, namespace)
    keys += (home.audit(namespace, action) for action in trails)
    return {
        "first": first,
        "namespace": namespace,
        "path": path,
        "keep": KEEP_SECONDS,
        "trails": list(trails.values()),
    }


def keep_records(
    link: Link,
    namespace: str,
    records: Sequence[Record],
    partition: int = 0,
    settings: str | None = None,
) -> Op[None]:
    """Store audit records that belong to no scope's script, and with them any new settings."""
    keys = [Partition(partition).namespaces]
    ledger = add_ledger(link, keys, Partition(partition), namespace, records=records)
    given = [] if settings is None else [settings]
    yield from link.call(_AUDIT, keys, [orjson.dumps(ledger), *given])


def spell(record: Record) -> str:
    """Make a member of a trail. It starts with the id, so that members sort by time."""
    rest = {name: value for name, value in record.items() if name != "id"}
    return f"{record['id']} {orjson.dumps(rest).decode()}"


def parse(member: bytes) -> Record:
    id_, _, rest = member.partition(b" ")
    return {"id": id_.decode(), **orjson.loads(rest)}


@lru_cache(maxsize=4_096)
def _keys(partition: Partition, home: Partition, namespace: str) -> tuple[str, ...]:
    return partition.sizes(namespace), home.usage, home.counts, home.settings(namespace)
