"""Moving a session from Redis to the archive.

Redis records the object's name before it is written, so a kill leaves no object that an erasure
cannot find. One script then swaps the session for its stub, if nothing was committed meanwhile.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from clawvm.core import events
from clawvm.core.errors import ArchiveError, StoreUnavailableError
from clawvm.core.events import Archived, Commit
from clawvm.core.table import PageTable
from clawvm.store.archive import garbage
from clawvm.store.archive.dumps import Dump, dump_scope
from clawvm.store.archive.objects import Objects
from clawvm.store.archive.packing import pack
from clawvm.store.archive.states import stub_for
from clawvm.store.effects import Blocking, Op, Pause
from clawvm.store.keys import Keys, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_CLAIM = Script("archive_claim", allow_oom=True, durable=True)
_SWAP = Script("archive", allow_oom=True)
_CLAIM_SECONDS = 300
_RETRY_PAUSES = (0.1, 0.5)

Describe = Callable[[PageTable], Archived | None]
"""Says what a session's stub must tell of it, or returns None if it has to stay in Redis."""


def move_out(log: Log, scope: Scope, describe: Describe) -> Op[bool]:
    """Archive a session. False if it is not live, is in use, or is being moved by someone else."""
    # A name is sent only once, so a failed upload starts again under another.
    for pause in _RETRY_PAUSES:
        objects = yield from log.archive.checked()
        with suppress(ArchiveError):
            return (yield from _move(log, objects, scope, describe))
        yield Pause(pause)
    return (yield from _move(log, objects, scope, describe))


def _move(log: Log, objects: Objects, scope: Scope, describe: Describe) -> Op[bool]:
    keys, name = (yield from log.keys(scope)), garbage.new_name(scope.namespace)
    yield from log.manifest.upgrade()
    claim = [keys.log, keys.upload, keys.partition.uploads, keys.partition.live]
    if not (yield from log.link.call(_CLAIM, claim, [scope.path, name, _CLAIM_SECONDS])):
        return False
    try:
        dump = yield from dump_scope(log, scope)
        packed = yield Blocking(partial(_packed, dump, name, describe))
        if packed and not (yield from _upload(log, objects, keys, name, packed[0])):
            packed = None
    except ArchiveError:
        # The object may yet arrive, so it stays on record. Only the claim is given up.
        yield from log.link.send(("DEL", keys.upload))
        raise
    except StoreUnavailableError:
        with suppress(StoreUnavailableError):
            yield from _swap(log, keys, name)
        raise
    written = (dump.entries[-1].id, packed[1]) if packed else ()
    outcome = yield from _swap(log, keys, name, *written)
    if outcome == b"changed":  # It may have been erased, so this does not wait for a collector.
        yield Blocking(partial(objects.delete, name))
    return outcome == b"archived"


def _packed(dump: Dump, name: str, describe: Describe) -> tuple[bytes, Commit] | None:
    """Return the object and the stub."""
    if any(entry.seq != seq for seq, entry in enumerate(dump.entries, 1)):
        problem = f"{dump.scope.path} is damaged: commits are missing. Run clawvm verify."
        raise StoreUnavailableError(problem, code="STORE_FORMAT")
    table = dump.table()
    if table.lossy or not table.transcript.opened or not (archived := describe(table)):
        return None
    body = pack(dump)
    archived = replace(archived, object=name, sha256=hashlib.sha256(body).hexdigest())
    return body, stub_for(table, archived)


def _upload(log: Log, objects: Objects, keys: Keys, name: str, body: bytes) -> Op[bool]:
    """False if the claim has ended or the name is blocked. A stall may have outlasted the block."""
    (claim,) = yield from log.link.send(("GET", keys.upload))
    if not (claim and claim.decode().startswith(name)):
        return False
    return bool((yield Blocking(partial(objects.create, name, body))))


def _swap(log: Log, keys: Keys, name: str, last: str = "", stub: Commit | None = None) -> Op[bytes]:
    """Put the stub in place. With none, only end the claim."""
    partition = keys.partition
    names = [*keys.own, keys.indexes, keys.restoring[0], keys.upload]
    names += [partition.uploads, partition.released, partition.live]
    arguments = [keys.path, name, *((last, stub.id, events.encode(stub)) if stub else ())]
    return log.link.call(_SWAP, names, arguments)
