"""Reading an archived session, and bringing it back into Redis."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import orjson

from clawvm.core import events
from clawvm.core.errors import ArchiveError, StoreUnavailableError
from clawvm.core.events import Archived, Commit
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.store.archive import errands
from clawvm.store.archive.dumps import Dump, Entry, dump_scope
from clawvm.store.archive.packing import unpack
from clawvm.store.archive.restore import replace_stub
from clawvm.store.archive.states import STUB
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Keys, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import Cursor, Replica, parse_entries, position

_LEND = Script("lend", allow_oom=True)
_MOST_TRIES = 20


class _Stub(NamedTuple):
    scope: Scope
    keys: Keys
    entries: list[Entry]
    archived: Archived


class Contents(NamedTuple):
    """An archived session, as a search reads it."""

    table: PageTable
    texts: Mapping[str, bytes]
    cursors: frozenset[Cursor]

    def text(self, ref: str) -> Any:
        return decode_text(self.texts[ref]) if ref in self.texts else None


def bring_back(log: Log, scope: Scope, *, briefly: bool = False) -> Op[None]:
    """Make a session live, if it is archived. `briefly` is not a use, so it soon leaves again."""
    for _ in range(_MOST_TRIES):
        if not (stub := (yield from _stub(log, scope))):
            return
        dump = yield from _read(log, stub)
        if dump and (yield from replace_stub(log, dump, stub.entries, stub.archived, briefly)):
            return
    raise _contended(scope)


def read_commits(log: Log, scope: Scope, first: int, last: int) -> Op[list[Commit]]:
    """Read some of a session's commits, even if it is archived between two such reads."""
    keys = yield from log.keys(scope)
    for _ in range(_MOST_TRIES):
        wanted = ("XRANGE", keys.log, f"0-{first}", f"0-{last}")
        opening = ("XRANGE", keys.log, "-", "+", "COUNT", 1)
        before, entries, after = yield from log.link.send(opening, wanted, opening)
        if before == after and not (before and position(before[0])[1].startswith(STUB)):
            return parse_entries(entries)
        yield from bring_back(log, scope)
    raise _contended(scope)


def dump_whole(log: Log, scope: Scope) -> Op[Dump]:
    """Read all of a scope, wherever it is, and leave it there."""
    for _ in range(_MOST_TRIES):
        stored = yield from dump_scope(log, scope)
        if not (stub := _as_stub(scope, (yield from log.keys(scope)), stored.entries)):
            return stored
        if dump := (yield from _read(log, stub)):
            dump.listed = stored.listed
            return dump
    raise _contended(scope)


def look_into(log: Log, replicas: Iterable[Replica]) -> Op[dict[Replica, Contents]]:
    """Read those of these sessions that are archived, and leave them there.

    Check afterwards that each replica is still the same: an erasure may have come in between.
    """
    found = {}
    for replica in [each for each in replicas if each.table.archived]:
        caches = replica.caches.thread_safe
        if Contents not in caches:
            dump = yield from dump_whole(log, replica.scope)
            cursors = frozenset((entry.seq, entry.id) for entry in dump.entries)
            caches[Contents] = Contents((yield Blocking(dump.table)), dump.texts, cursors)
            log.cache.count_history(replica, dump.size, extends=False)
        found[replica] = caches[Contents]
    return found


def lend(log: Log, scope: Scope) -> Op[None]:
    """Run the errand of a process that wants a session's object."""
    if stub := (yield from _stub(log, scope)):
        try:
            body = yield from _download(log, stub)
        except ArchiveError as error:
            body = orjson.dumps({"message": str(error), "code": error.code})
        yield from log.link.call(_LEND, [stub.keys.log, stub.keys.lent], [stub.entries[0].id, body])


def _stub(log: Log, scope: Scope) -> Op[_Stub | None]:
    keys = yield from log.keys(scope)
    (found,) = yield from log.link.send(("XRANGE", keys.log, "-", "+", "COUNT", 1))
    if found and position(found[0])[1].startswith(STUB):
        (found,) = yield from log.link.send(("XRANGE", keys.log, "-", "+"))
    return _as_stub(scope, keys, [Entry(*position(each), each[1][3]) for each in found])


def _as_stub(scope: Scope, keys: Keys, entries: list[Entry]) -> _Stub | None:
    if not entries or not entries[0].id.startswith(STUB):
        return None
    (archived,) = (each for each in events.decode(*entries[0]).events if type(each) is Archived)
    return _Stub(scope, keys, entries, archived)


def _read(log: Log, stub: _Stub) -> Op[Dump | None]:
    """Read the session, with what was added to its stub. None if that stub no longer stands."""

    def stands() -> Op[bool]:
        return log.holds({stub.keys: (1, stub.entries[0].id)})

    def lent() -> Op[bytes | None]:
        (body,) = yield from log.link.send(("GETDEL", stub.keys.lent))
        return body or (None if (yield from stands()) else b"too late")

    body: bytes | None
    try:
        if log.archive.objects:
            body = yield from _download(log, stub)
        else:
            body = yield from errands.ask(log, stub.scope.path, lent)
        dump: Dump = yield Blocking(partial(_checked, stub, body or b""))
    except ArchiveError:
        if (yield from stands()):
            raise
        return None
    later = enumerate(stub.entries[1:], len(dump.entries) + 1)
    dump.entries += [entry._replace(seq=seq) for seq, entry in later]
    return dump


def _download(log: Log, stub: _Stub) -> Op[bytes]:
    objects = log.archive.objects
    body: bytes | None = (
        (yield Blocking(partial(objects.get, stub.archived.object))) if objects else None
    )
    if body is None:
        place = (yield from log.archive.checked()).place
        raise ArchiveError(
            f"Session {stub.scope.id!r} is archived, but {stub.archived.object} is missing from "
            f"{place}. Put it back, or erase the session.",
            code="ARCHIVE_MISSING",
        )
    return body or b"empty"


def _checked(stub: _Stub, body: bytes) -> Dump:
    if hashlib.sha256(body).hexdigest() == stub.archived.sha256:
        return unpack(body)
    if body.startswith(b'{"message":'):
        raise ArchiveError(**orjson.loads(body))
    raise ArchiveError(
        f"Session {stub.scope.id!r} is archived, but {stub.archived.object} is damaged. Put back a "
        "good copy, or erase the session.",
        code="ARCHIVE_DAMAGED",
    )


def _contended(scope: Scope) -> StoreUnavailableError:
    problem = f"Session {scope.id!r} moved during each of {_MOST_TRIES} reads. Try again."
    return StoreUnavailableError(problem, code="STORE_CONTENDED")
