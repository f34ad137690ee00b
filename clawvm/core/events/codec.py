"""A commit, and how it is spelled in a stream entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter, ValidationError

from clawvm.core.errors import NewerFormatError, StoreUnavailableError
from clawvm.core.events.base import Event
from clawvm.core.events.fallbacks import apply_fallbacks
from clawvm.core.events.memory import (
    Archived,
    Embedded,
    FactsClaimed,
    FactsDrawn,
    PageErased,
    StageReceived,
    StageRedacted,
    StageSettled,
    WriteRejected,
)
from clawvm.core.events.transcript import (
    CopiesErased,
    NotesMade,
    SnapshotTaken,
    StoryWritten,
    Summarised,
    TurnRefused,
    Withdrawn,
)

FORMAT_VERSION = 2


class Commit(NamedTuple):
    """One stream entry: events that were written together."""

    seq: int
    id: str
    at: float
    writer: str
    events: Sequence[Event]
    traceparent: str | None = None
    lossy: bool = False
    """A newer ClawVM wrote it, and something in it was passed over or replaced by a fallback."""
    actor: str = ""
    """On whose authority it was written. Format version 1 did not record that."""


# Not a sign that anyone is using the scope.
HOUSEKEEPING = frozenset(
    {
        Archived,
        CopiesErased,
        Withdrawn,
        Embedded,
        FactsClaimed,
        FactsDrawn,
        StageReceived,
        StageRedacted,
        StageSettled,
        WriteRejected,
        NotesMade,
        Summarised,
        StoryWritten,
        SnapshotTaken,
        TurnRefused,
    }
)

_EVENTS = {kind.name: kind for kind in Event.__subclasses__()}
_DEFAULTS = {
    name: [
        (f.name, f.default_factory() if callable(f.default_factory) else f.default)
        for f in fields(kind)
    ]
    for name, kind in _EVENTS.items()
}
_KEYS = {name: {"event", "optional", *dict(each)} for name, each in _DEFAULTS.items()}


def is_use(event: Event) -> bool:
    """Tell whether an event shows that someone is using the scope."""
    return not event.expired if type(event) is PageErased else type(event) not in HOUSEKEEPING


def dump_event(event: Event) -> dict[str, Any]:
    dumped: dict[str, Any] = orjson.loads(orjson.dumps(_written(event), default=list))
    return dumped


def _written(event: Event) -> dict[str, Any]:
    written: dict[str, Any] = {"event": event.name}
    for name, default in _DEFAULTS[event.name]:
        if (value := getattr(event, name)) != default:
            written[name] = value
    return written


@cache
def _reader(name: str) -> TypeAdapter[Event]:
    return TypeAdapter(_EVENTS[name])


def encode(commit: Commit) -> bytes:
    body: dict[str, Any] = {"v": FORMAT_VERSION, "at": commit.at, "writer": commit.writer}
    if commit.actor:
        body["actor"] = commit.actor
    if commit.traceparent:
        body["traceparent"] = commit.traceparent
    body["events"] = [
        _written(event) | {"optional": True} if event.optional else _written(event)
        for event in commit.events
    ]
    return orjson.dumps(body, default=list)  # It does not know named tuples.


def decode(seq: int, commit_id: str, payload: bytes) -> Commit:
    try:
        body = orjson.loads(payload)
        if body["v"] > FORMAT_VERSION:
            raise NewerFormatError.of(f"log entry {seq} has format version {body['v']}")
        events, lossy = [], False
        for raw in body["events"]:
            event, whole = _read(raw, seq)
            lossy = lossy or not whole
            if event:
                events.append(event)
        traceparent, actor = body.get("traceparent"), body.get("actor", "")
        return Commit(seq, commit_id, body["at"], body["writer"], events, traceparent, lossy, actor)
    except (orjson.JSONDecodeError, ValidationError, LookupError, TypeError) as error:
        message = f"Log entry {seq} is damaged ({type(error).__name__}). Restore it from a backup."
        raise StoreUnavailableError(message, code="STORE_FORMAT") from None


def _read(raw: dict[str, Any], seq: int) -> tuple[Event | None, bool]:
    """Return the event, unless it is passed over, and whether all of it was understood."""
    name = raw["event"]
    if name not in _EVENTS:
        if raw.get("optional"):
            return None, False
        raise NewerFormatError.of(f"log entry {seq} holds the unknown event {name!r}")
    try:
        event = _reader(name).validate_python(raw)
    except ValidationError as error:
        if not apply_fallbacks(raw, error, seq):
            raise
        return _read(raw, seq)[0], False
    return event, raw.keys() <= _KEYS[name]
