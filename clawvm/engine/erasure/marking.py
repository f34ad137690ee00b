"""Erasing a session so that an adapter will know its conversation. See `checkpointed.py`."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from clawvm.core.errors import ArchiveError
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.store import erasure_markers
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Blocking, Op
from clawvm.store.erase import erase_scope
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.transact import table_or_stub
from clawvm.turn import refs
from clawvm.turn.ingest.erased_conversation import Marker

# The ids that the proxy and the adapters make up for one chat or run. No later run has them.
_ONE_OFF = re.compile(r"(proxy|run)-([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\b")


def erase_leaving_marker(
    log: Log, session: Scope, only_if: Callable[[PageTable], bool] | None = None
) -> Op[bool]:
    """Do as `erase_scope` does, after storing the session's marker.

    If the erasure is cut off, the marker does no harm, since it passes over what a session holds.
    """
    table = yield from table_or_stub(log, session)
    may_return = not (table.transcript.holder or _ONE_OFF.match(session.id))
    is_due = table.seq and may_return and (not only_if or only_if(table))
    if is_due and (fingerprints := (yield from _fingerprints(log, session, table))):
        earlier = Marker.parse((yield from erasure_markers.read(log, session)))
        yield from erasure_markers.write(log, session, str(earlier.extended(fingerprints)))
    return (yield from erase_scope(log, session, only_if))


def _fingerprints(log: Log, session: Scope, table: PageTable) -> Op[list[str | None]]:
    """Read the fingerprints of a session's telling messages. No damage may stop its erasure."""
    if not table.archived:
        (stored,) = yield from log.raw_texts([(session, _refs(table))])
        return list(map(_decoded, stored))
    if log.archive.objects:
        with suppress(ArchiveError):
            dump = yield from dump_whole(log, session)
            return [_decoded(dump.texts.get(ref)) for ref in _refs((yield Blocking(dump.table)))]
    return [None]


def _refs(table: PageTable) -> list[str]:
    return list(map(refs.fingerprint, Marker.telling(list(table.transcript.branch))))


def _decoded(stored: bytes | None) -> str | None:
    with suppress(ValueError):
        if stored and isinstance(value := decode_text(stored), str):
            return value
    return None
