"""Search indexes that a worker built, kept so that other processes need not build them.

A checkpoint only saves time: one that cannot be used is passed over. It holds the words of pages,
so every erasure deletes it. A worker claims it before reading anything, and the claim goes with it,
so an index that was read before an erasure cannot land after it.
"""

from __future__ import annotations

import os
import zlib
from typing import NamedTuple

from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Keys, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import Cursor

# Raise it whenever what an index holds, or how it splits and folds words, changes.
_VERSION = 1
_CLAIM_SECONDS = 3_600
_MOST_BYTES = 64 * 2**20

_CHECKPOINT = Script("checkpoint")


class Checkpoint(NamedTuple):
    """Where one index is kept."""

    key: str
    name: str = ""
    """Which of its key's indexes it is."""

    def field(self, part: str) -> str:
        return f"{part}/{self.name}"


def read(log: Log, checkpoint: Checkpoint) -> Op[bytes | None]:
    """Return what was published, unless it is absent, damaged or another release's."""
    (stored,) = yield from log.link.send(("HGET", checkpoint.key, checkpoint.field("index")))
    if not stored or stored[0] != _VERSION:
        return None
    try:
        body: bytes = yield Blocking(lambda: zlib.decompress(stored[1:]))
    except zlib.error:
        return None
    return body


def read_of_scope(log: Log, keys: Keys, name: str) -> Op[bytes | None]:
    """Return an index that was published `with_cursor`, if the scope's log still has that commit.

    One that was restored, or that lost writes in a failover, may not.
    """
    if not (stored := (yield from read(log, Checkpoint(keys.indexes, name)))):
        return None
    seq, commit_id, body = stored.split(b" ", 2)
    return body if (yield from log.holds({keys: (int(seq), commit_id.decode())})) else None


def with_cursor(cursor: Cursor, body: bytes) -> bytes:
    return b"%d %s %s" % (cursor[0], cursor[1].encode(), body)


def progress(log: Log, checkpoint: Checkpoint) -> Op[int]:
    """Return how much the stored index covers, in its publisher's measure; 0 if there is none."""
    (stored,) = yield from log.link.send(("HGET", checkpoint.key, checkpoint.field("progress")))
    version, _, covered = (stored or b"").partition(b" ")
    return int(covered) if version == b"%d" % _VERSION else 0


def claim(log: Log, checkpoint: Checkpoint) -> Op[str]:
    """Become the one worker that may publish, until the next claim or erasure."""
    token = os.urandom(8).hex()
    arguments = (checkpoint.field("claim"), token, _CLAIM_SECONDS)
    yield from log.link.call(_CHECKPOINT, [checkpoint.key], arguments)
    return token


def publish(log: Log, checkpoint: Checkpoint, token: str, body: bytes, covered: int) -> Op[bool]:
    """Store an index, if the claim still holds."""
    packed = bytes([_VERSION]) + (yield Blocking(lambda: zlib.compress(body, 3)))
    # Sending more at once would hold Redis up. The progress keeps workers from trying again.
    index = checkpoint.field("index"), packed if len(packed) <= _MOST_BYTES else b""
    done = checkpoint.field("progress"), f"{_VERSION} {covered}"
    arguments = (checkpoint.field("claim"), token, 0, *index, *done)
    return bool((yield from log.link.call(_CHECKPOINT, [checkpoint.key], arguments)))


def drop_remembered(log: Log, namespace: str, user: str) -> Op[None]:
    """Delete the indexes of a user's sessions, and their claims. It works on a full Redis."""
    key = (yield from log.keys(Scope(namespace, "user", user))).remembered_indexes
    yield from log.link.send(("UNLINK", key))
    yield from log.link.confirm(key)
