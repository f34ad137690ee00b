"""Snapshots of a page table. They only save time: one that cannot be used is passed over."""

from __future__ import annotations

from pydantic import TypeAdapter, ValidationError

from clawvm.core.table import PageTable

# Raise it whenever the table's fields or the fold's meaning change.
_HEADER = b"clawvm-snapshot-1\n"
_TABLE = TypeAdapter(PageTable)

SNAPSHOT_EVERY = 100


def dump(table: PageTable) -> bytes:
    return _HEADER + _TABLE.dump_json(table.for_snapshot(), exclude_defaults=True)


def load(stored: bytes | None) -> PageTable:
    if stored and stored.startswith(_HEADER):
        try:
            return _TABLE.validate_json(stored[len(_HEADER) :])
        except ValidationError:
            pass
    return PageTable()
