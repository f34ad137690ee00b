"""A commit, and how it is spelled in a stream entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter, ValidationError

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.events.base import Event
from clawvm.core.events.memory import StageReceived, StageRedacted, StageSettled, WriteRejected
from clawvm.core.events.transcript import NotesMade, SnapshotTaken, Summarised

FORMAT_VERSION = 2


class Commit(NamedTuple):
    """One stream entry: events that were written together."""

    seq: int
    id: str
    at: float
    writer: str
    events: Sequence[Event]
    traceparent: str | None = None


# Not a sign that anyone is using the scope.
HOUSEKEEPING = frozenset(
    {
        StageReceived,
        StageRedacted,
        StageSettled,
        WriteRejected,
        NotesMade,
        Summarised,
        SnapshotTaken,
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
    if commit.traceparent:
        body["traceparent"] = commit.traceparent
    body["events"] = list(map(_written, commit.events))
    return orjson.dumps(body, default=list)  # It does not know named tuples.


def decode(seq: int, commit_id: str, payload: bytes) -> Commit:
    try:
        body = orjson.loads(payload)
        if body["v"] > FORMAT_VERSION:
            raise unreadable(f"log entry {seq} has format version {body['v']}")
        events = []
        for raw in body["events"]:
            if raw["event"] in _EVENTS:
                events.append(_reader(raw["event"]).validate_python(raw))
            elif not raw.get("optional"):
                raise unreadable(f"log entry {seq} holds the unknown event {raw['event']!r}")
        return Commit(seq, commit_id, body["at"], body["writer"], events, body.get("traceparent"))
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        message = f"Log entry {seq} is damaged ({type(error).__name__}). Restore it from a backup."
        raise StoreUnavailableError(message, code="STORE_FORMAT") from None


def unreadable(cause: str) -> StoreUnavailableError:
    return StoreUnavailableError(
        f"This store was written by a newer ClawVM: {cause}. Upgrade ClawVM to read it.",
        code="STORE_FORMAT",
    )
