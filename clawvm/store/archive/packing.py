"""A scope as one object: gzip of a line of JSON, and then the stored values that it measures."""

from __future__ import annotations

import gzip
import io

import orjson

from clawvm.core.errors import NewerFormatError
from clawvm.store.archive.dumps import Dump, Entry
from clawvm.store.keys import Scope

_VERSION = 1
# Under pressure the archive must keep up with the writers. Level 6 takes three times as long.
_LEVEL = 1


def pack(dump: Dump) -> bytes:
    snapshot = dump.snapshot or b""
    heading = {
        "version": _VERSION,
        "scope": dump.scope.path,
        "entries": [(entry.id, len(entry.payload)) for entry in dump.entries],
        "texts": {ref: len(text) for ref, text in dump.texts.items()},
        "snapshot": len(snapshot),
        "guards": dump.guards,
        "receipts": dump.receipts,
        "receipt_expiry": dump.receipt_expiry,
    }
    values = [*(entry.payload for entry in dump.entries), *dump.texts.values(), snapshot]
    return gzip.compress(b"".join([orjson.dumps(heading), b"\n", *values]), _LEVEL)


def unpack(packed: bytes) -> Dump:
    """Read an object whose checksum has been checked."""
    body = io.BytesIO(gzip.decompress(packed))
    heading = orjson.loads(body.readline())
    if heading["version"] > _VERSION:
        raise NewerFormatError.of(f"an archived session has version {heading['version']}")
    return Dump(
        Scope.from_path(heading["scope"]),
        [Entry(seq, id, body.read(size)) for seq, (id, size) in enumerate(heading["entries"], 1)],
        {ref: body.read(size) for ref, size in heading["texts"].items()},
        heading["guards"],
        heading["receipts"],
        heading["receipt_expiry"],
        body.read(heading["snapshot"]) or None,
    )
