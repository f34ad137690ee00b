"""Links from a point in a conversation to the proxy's unnamed sessions that have reached it.

A link is a set of session names. A session stays in it after moving on, so that a point which two
chats have passed never looks like one chat's. Each session lists its links, for erasure, and the
points from which a request has taken it. All of these keys expire.

Links stay in Redis, so an archived session leaves the points that it has passed. An edit at such a
point may then take another chat's session, but only one that has the same history and no more.
"""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.store.effects import Command, Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_SHRINK = Script("shrink_set", allow_oom=True)
_SECONDS = 7 * 24 * 3600
_MOST_NAMES = 1_000
_SHARED = b""
"""Marks a link that has had several sessions, even if all but one are erased."""
_TAKEN = "taken "
_LASTING = "lasting "


def sole_sessions(log: Log, links: Sequence[str]) -> Op[list[str | None]]:
    """For each link, its session if it has only ever had one."""
    found = yield from log.link.send(*(("SRANDMEMBER", link, 2) for link in links))
    return [each[0].decode() if len(each) == 1 and each[0] != _SHARED else None for each in found]


def take(log: Log, scope: Scope, link: str) -> Op[bool]:
    """True for only one of the requests that would continue a session from this link."""
    own = (yield from log.keys(scope)).links
    added, _ = yield from log.link.send(("SADD", own, _TAKEN + link), ("EXPIRE", own, _SECONDS))
    return bool(added)


def give_back(log: Log, scope: Scope, link: str) -> Op[None]:
    """Undo `take`, for a request that has turned out not to continue the session."""
    yield from log.link.send(("SREM", (yield from log.keys(scope)).links, _TAKEN + link))


def put(log: Log, scope: Scope, links: Sequence[str]) -> Op[None]:
    """Let a request take the session from these links. It has passed its earlier ones."""
    keys = yield from log.keys(scope)
    yield from _join(
        log,
        scope,
        links,
        ("SET", keys.latest_links, " ".join(links), "EX", _SECONDS),
        ("SADD", keys.links, *links),
        ("SREM", keys.links, *(_TAKEN + link for link in links)),
    )


def put_lasting(log: Log, scope: Scope, link: str) -> Op[None]:
    """Let a link lead to the session until it expires, however the session goes on."""
    own = (yield from log.keys(scope)).links
    yield from _join(log, scope, [link], ("SADD", own, _LASTING + link))


def _join(log: Log, scope: Scope, links: Sequence[str], *listing: Command) -> Op[None]:
    own = (yield from log.keys(scope)).links
    replies = yield from log.link.send(
        *listing,
        *(("SADD", link, scope.id) for link in links),
        *(("EXPIRE", key, _SECONDS) for key in (own, *links)),
        *(("SCARD", link) for link in links),
    )
    sizes = list(zip(links, replies[-len(links) :], strict=True))
    if shared := [("SADD", link, _SHARED) for link, size in sizes if size > 1]:
        crowded = [("SPOP", link) for link, size in sizes if size > _MOST_NAMES]
        yield from log.link.send(*crowded, *shared)


def leave_passed(log: Log, scope: Scope) -> Op[None]:
    """Take a session out of the links that it has passed. One that was shared stays marked."""
    keys = yield from log.keys(scope)
    # The latest are read last, so that they are as new as anything listed.
    listed, latest = yield from log.link.send(("SMEMBERS", keys.links), ("GET", keys.latest_links))
    kept = (latest or b"").decode().split()
    passed = [
        each
        for each in map(bytes.decode, listed)
        if not each.startswith(_LASTING) and _link_of(each) not in kept
    ]
    if passed:
        yield from log.link.send(*(("SREM", link, scope.id) for link in set(map(_link_of, passed))))
        yield from log.link.call(_SHRINK, [keys.links], passed)


def _link_of(listed: str) -> str:
    return listed.removeprefix(_TAKEN).removeprefix(_LASTING)


def erase(log: Log, scope: Scope) -> Op[None]:
    """Take a session out of its links, and delete those that no other session has."""
    keys = yield from log.keys(scope)
    (listed,) = yield from log.link.send(("SMEMBERS", keys.links))
    if not listed:
        return
    links = list({_link_of(each.decode()) for each in listed})
    replies = yield from log.link.send(
        *(("SREM", link, scope.id) for link in links),
        *(("SRANDMEMBER", link, 2) for link in links),
    )
    left = zip(links, replies[len(links) :], strict=True)
    unused = [link for link, names in left if list(names) == [_SHARED]]
    yield from log.link.send(*(("DEL", key) for key in (*unused, keys.latest_links, keys.links)))
