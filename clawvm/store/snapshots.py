"""Snapshots of a page table. They only save time: one that cannot be used is passed over."""

from __future__ import annotations

import zlib

from pydantic import TypeAdapter, ValidationError

from clawvm.core.table import PageTable

# Raise it whenever the table's fields or the fold's meaning change.
_HEADER = b"clawvm-snapshot-5"
_TABLE = TypeAdapter(PageTable)

SNAPSHOT_EVERY = 100


def is_due(table: PageTable, last: int, share: float = 1) -> bool:
    """Say whether it is time for a snapshot.

    A scope with much memory gets one less often, so that each write pays the same.
    """
    interval = max(SNAPSHOT_EVERY, table.memory.revisions // 2)
    return not table.lossy and table.seq - max(last, table.snapshot_at) >= interval * share


def dump(table: PageTable) -> bytes:
    body = _TABLE.dump_json(table.for_snapshot(), exclude_defaults=True)
    return _heading(body) + body


def load(stored: bytes | None) -> PageTable:
    body = (stored or b"").partition(b"\n")[2]
    if stored and stored.startswith(_heading(body)):
        try:
            return _TABLE.validate_json(body)
        except ValidationError:
            pass
    return PageTable()


def _heading(body: bytes) -> bytes:
    """Make the first line. It has a checksum, as a damaged snapshot can be well formed."""
    return b"%s %08x\n" % (_HEADER, zlib.crc32(body))
