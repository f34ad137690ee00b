"""Listings by which retention finds what has expired, without opening every scope.

Each maps a scope to a time before which nothing in it that can expire was written. Later writes
cannot make that untrue, so commits need not keep it up. A scope that is missing is looked at.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain
from typing import Literal, NamedTuple, get_args
from urllib.parse import unquote

from clawvm.store.effects import Op
from clawvm.store.keys import Partition, Scope, escape
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

Kind = Literal["messages", "pages"]

_COMPARE = Script("ages", allow_oom=True)
_RANK = Script("rank", allow_oom=True)
_RANK_DURABLY = Script("rank", allow_oom=True, durable=True)
_AT_ONCE = 1_000


class Due(NamedTuple):
    """The scopes of one partition that may hold something expired."""

    now: int
    """Redis's time before any of them was read."""
    oldest: dict[Scope, float | None]
    """What the listing says of each, if anything."""
    listed: dict[Scope, float]
    """When each was last used, or first if it is not a session."""
    gone: list[bytes]
    """The paths in the listing whose scopes have been erased."""


class Ages:
    """One namespace's listing of messages or of pages, in one partition."""

    def __init__(self, log: Log, partition: Partition, namespace: str, kind: Kind) -> None:
        self._link, self._scopes = log.link, partition.scopes(namespace)
        self._key = listing(partition, namespace, kind)

    def due(self, cutoff: float) -> Op[Due]:
        """Find the scopes that are not known to be younger than a time."""
        keys = [self._scopes, self._key]
        now, unknown, old, gone = yield from self._link.call(_COMPARE, keys, [cutoff])
        known = dict(zip(old[::2], map(float, old[1::2]), strict=True))
        paths, due = [*unknown, *known], Due(int(now), {}, {}, gone)
        for start in range(0, len(paths), _AT_ONCE):
            chunk = paths[start : start + _AT_ONCE]
            (times,) = yield from self._link.send(("ZMSCORE", self._scopes, *chunk))
            for path, at in zip(chunk, times, strict=True):
                if at is not None:
                    scope = Scope.from_path(path.decode())
                    due.oldest[scope], due.listed[scope] = known.get(path), float(at)
        return due

    def record(self, oldest: Mapping[Scope, float], gone: Collection[bytes] = ()) -> Op[None]:
        pairs = [(repr(at), scope.path) for scope, at in oldest.items()]
        for start in range(0, len(pairs), _AT_ONCE):
            chunk = chain.from_iterable(pairs[start : start + _AT_ONCE])
            yield from self._link.call(_RANK, [self._key], [*chunk])
        if gone:
            yield from self._link.send(("ZREM", self._key, *gone))


def listing(partition: Partition, namespace: str, kind: Kind) -> str:
    return f"{partition.prefix}:{escape(namespace)}:oldest-{kind}"


def drop(log: Log, namespace: str, kind: Kind) -> Op[None]:
    """Delete a namespace's listings. The next sweep that needs them makes them again."""
    partitions = yield from log.partitions()
    yield from log.link.send(*(("UNLINK", listing(each, namespace, kind)) for each in partitions))


def forget(log: Log, scope: Scope) -> Op[None]:
    """Take an erased scope out of the listings. One that is restored in its place may be older."""
    partition = (yield from log.keys(scope)).partition
    keys = (listing(partition, scope.namespace, kind) for kind in get_args(Kind))
    yield from log.link.send(*(("ZREM", key, scope.path) for key in keys))


class Unfinished:
    """The pages that are being erased, whose copies elsewhere may remain if a sweep is killed."""

    def __init__(self, log: Log, namespace: str, kind: Kind) -> None:
        self._link = log.link
        self._key = f"{Partition(0).prefix}:{escape(namespace)}:expiring-{kind}"

    def read(self) -> Op[dict[Scope, list[str]]]:
        (members,) = yield from self._link.send(("ZRANGE", self._key, 0, -1))
        found = defaultdict(list)
        for member in members:
            path, _, page = member.decode().partition(" ")
            found[Scope.from_path(path)].append(unquote(page))
        return dict(found)

    def add(self, scope: Scope, pages: Collection[str]) -> Op[None]:
        members = _members(scope, pages)
        for start in range(0, len(members), _AT_ONCE):
            pairs = (each for member in members[start : start + _AT_ONCE] for each in ("0", member))
            yield from self._link.call(_RANK_DURABLY, [self._key], [*pairs])

    def remove(self, scope: Scope, pages: Collection[str]) -> Op[None]:
        if pages:
            yield from self._link.send(("ZREM", self._key, *_members(scope, pages)))


def _members(scope: Scope, pages: Collection[str]) -> list[str]:
    return [f"{scope.path} {escape(page)}" for page in pages]
