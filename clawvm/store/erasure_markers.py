"""What an erased session leaves: a marker, under a hash of its id. It holds no text and no user."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from clawvm.core.texts import fingerprint
from clawvm.store.effects import Op
from clawvm.store.keys import Partition, Scope, escape
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_MARK = Script("mark_erased", allow_oom=True, durable=True)
_DIGEST_CHARS = 16
_AT_ONCE = 1_000


def read(log: Log, session: Scope) -> Op[str]:
    """Return a session's marker, or "" if it was never erased."""
    digest = _digest(session)
    key = _key(_partition_of(digest, (yield from log.partitions())), session.namespace)
    (marker,) = yield from log.link.send(("HGET", key, digest))
    return marker.decode() if marker else ""


def write(log: Log, session: Scope, marker: str) -> Op[None]:
    """Replace a session's marker. It works on a full Redis."""
    return restore(log, session.namespace, {_digest(session): marker})


def dump(log: Log, namespace: str) -> Op[dict[str, str]]:
    """Read all of a namespace's markers, for a backup."""
    cursors = {_key(partition, namespace): 0 for partition in (yield from log.partitions())}
    found: dict[str, str] = {}
    while cursors:
        scans = (("HSCAN", key, at, "COUNT", _AT_ONCE) for key, at in cursors.items())
        replies = yield from log.link.send(*scans)
        fields = [each.decode() for _, pairs in replies for each in pairs]
        found.update(zip(fields[::2], fields[1::2], strict=True))
        cursors = {key: int(at) for key, (at, _) in zip(cursors, replies, strict=True) if int(at)}
    return found


def restore(log: Log, namespace: str, markers: Mapping[str, str]) -> Op[None]:
    """Store markers as `dump` gives them, in any namespace and any number of partitions."""
    partitions, grouped = (yield from log.partitions()), defaultdict[Partition, list[str]](list)
    for digest, marker in markers.items():
        grouped[_partition_of(digest, partitions)] += digest, marker
    for partition, fields in grouped.items():
        keys = [_key(partition, namespace), partition.namespaces]
        for at in range(0, len(fields), _AT_ONCE):
            yield from log.link.call(_MARK, keys, [namespace, *fields[at : at + _AT_ONCE]])


def _digest(session: Scope) -> str:
    return fingerprint(session.id)[:_DIGEST_CHARS]


def _partition_of(digest: str, partitions: list[Partition]) -> Partition:
    return partitions[int(digest, 16) % len(partitions)]


def _key(partition: Partition, namespace: str) -> str:
    return f"{partition.prefix}:{escape(namespace)}:erased"
