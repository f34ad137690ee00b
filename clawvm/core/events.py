"""The events of a scope's log. They hold references and counts, never the user's text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass as validated

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.faults import Fault
from clawvm.core.layout import Block, CacheMark, Load
from clawvm.core.pages import Author, Operation, PageType, Pin, Role, ScopeKind

FORMAT_VERSION = 1

# Fields at their default are not written, so a default is part of the format and cannot change.
_USUAL_COUNTER = "o200k_base"


class Event:
    """A dataclass that pydantic checks when it is read.

    Most are checked when they are made too. Those of a usual turn or write are not, as that took a
    tenth of its time, and nothing in them comes unchecked from a caller.
    """

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    name: ClassVar[str]


@validated(frozen=True, kw_only=True)
class SessionOpened(Event):
    name = "session_opened"

    user: str | None
    format: str


@validated(frozen=True, kw_only=True)
class SlotSet(Event):
    """A new version of the tools, or of the leading system messages."""

    name = "slot_set"

    slot: Literal["system", "tools"]
    version: int
    load: Load
    counter: str = _USUAL_COUNTER


@dataclass(kw_only=True, slots=True)
class MessageAdded(Event):
    """A transcript page. The event doubles as the page's row in the page table."""

    name = "message_added"

    page: int
    role: Role
    load: Load
    unit: int
    """The page that opens its unit: the message whose calls it answers or interrupts, or itself."""
    counter: str = _USUAL_COUNTER
    calls: tuple[tuple[str, str], ...] = ()
    """The id and the tool of each call that it makes."""
    answers: int | None = None
    """Which of the unit's calls it answers."""
    tool: str = ""
    pinned: bool = False
    resolver: bool = False
    """Its tool has the application's own resolver, which a worker may lack."""
    quotes: bool = False
    """It is a result that ClawVM gave, stored as references to what was read."""
    repeats: int = 0
    """The earlier page that has the same call and the same result."""
    refetches: int = 0
    """The earlier page that has the same result, from another call."""
    attaches: int = 0
    """The page whose media follows it."""
    unsigned: Load | None = None
    """Its load without its signed thinking, if it has any."""
    aside: bool = False
    """It has the user's role, but is the harness speaking."""

    @property
    def is_ask(self) -> bool:
        return self.role == "user" and not self.aside

    @property
    def displaced(self) -> bool:
        """It arrived between a call and its result, so it goes out after the results."""
        return self.unit != self.page and self.answers is None


@validated(frozen=True, kw_only=True)
class Branched(Event):
    """The history was edited or shortened: later pages leave it, and stay stored."""

    name = "branched"

    after: int
    ask: int


@validated(frozen=True, kw_only=True)
class Reset(Event):
    name = "reset"

    through: int


@validated(frozen=True, kw_only=True)
class Compacted(Event):
    name = "compacted"


@validated(frozen=True, kw_only=True)
class Calibrated(Event):
    """What the provider made of a turn: it counts `scale` thousandths of ours, plus `overhead`."""

    name = "calibrated"

    turn: int
    scale: int = 1_000
    overhead: int = 0
    ceiling: int = 0
    """After an overflow, the most that a request may count while the budget is `budget`."""
    budget: int = 0
    counter: str = _USUAL_COUNTER


@validated(frozen=True, kw_only=True)
class Closed(Event):
    name = "closed"


@validated(frozen=True, kw_only=True)
class PagedIn(Event):
    name = "paged_in"

    pages: tuple[str, ...]


@validated(frozen=True, kw_only=True)
class RoundsHidden(Event):
    """A proxy's client saw these pages as one reply, at this index after its system messages."""

    name = "rounds_hidden"

    pages: tuple[int, ...]
    index: int


@validated(frozen=True, kw_only=True)
class ResultReused(Event):
    """A repeated call was answered from this page, and did not run."""

    name = "result_reused"

    page: int


@dataclass(kw_only=True, slots=True)
class PageWritten(Event):
    """The next version of a memory page."""

    name = "page_written"

    page: str
    op: Operation
    ref: str = ""
    base: bool = False
    """The text is the whole content, and not what was appended or merged."""
    size: int = 0
    is_object: bool = False
    type: PageType = "preference"
    pin: Pin = "soft"
    pinned_tokens: int = 0
    structured: str = ""
    by: Author = "application"
    session: str | None = None
    sources: tuple[str, ...] = ()


@validated(frozen=True, kw_only=True)
class PageErased(Event):
    name = "page_erased"

    page: str
    message: bool = False
    """It is a transcript page, and not a memory page."""


@validated(frozen=True, kw_only=True)
class WriteStaged(Event):
    name = "write_staged"

    stage: str
    scope: ScopeKind
    after: int
    """How far that scope's log had got."""
    may_pin: bool = True
    """The right of whoever staged it, which holds whoever commits it."""


@validated(frozen=True, kw_only=True)
class StageSettled(Event):
    """The stage was committed to its scope, or rejected there."""

    name = "stage_settled"

    stage: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Rejection:
    """A write that was refused. It holds none of the write's text."""

    code: str
    scope: ScopeKind
    page: str
    op: Operation
    index: int
    """Position of the failed operation in its transaction, from 0."""
    by: Author


@validated(frozen=True, kw_only=True)
class WriteRejected(Event):
    name = "write_rejected"

    rejection: Rejection
    report: bool = False
    """The session's next prompt tells the caller."""


@validated(frozen=True, kw_only=True)
class NotesMade(Event):
    """A worker has been through the transcript up to a page, and stored the notes of these."""

    name = "notes_made"

    pages: tuple[int, ...]
    through: int


@validated(frozen=True, kw_only=True)
class Summarised(Event):
    name = "summarised"

    page: int
    used: bool
    """False if the model's summary failed the checks, and was not stored."""


@validated(frozen=True, kw_only=True)
class SnapshotTaken(Event):
    name = "snapshot_taken"


@dataclass(kw_only=True, slots=True)
class TurnTaken(Event):
    """A request: the first `keep` blocks of the turn before it, then `blocks`."""

    name = "turn_taken"

    turn: int
    budget: int
    tokens: int
    cached: int
    room: int
    """Tokens left above the floors."""
    keep: int
    blocks: tuple[Block, ...]
    system: int = 0
    tools: int = 0
    repack: str | None = None
    cache_break: str | None = None
    marks: tuple[CacheMark, ...] = ()
    faults: tuple[Fault, ...] = ()
    alerts: int = 0
    hits: int = 0
    rejected: tuple[Rejection, ...] = ()
    seen: dict[ScopeKind, int] = field(default_factory=dict)
    """The latest change to memory in each scope that has had one."""
    counter: str = _USUAL_COUNTER
    memory_tools: bool = True
    correction: int = 0
    """How much of `tokens` is calibration."""

    @property
    def counted(self) -> int:
        return self.tokens - self.correction


class Commit(NamedTuple):
    """One stream entry: events that were written together."""

    seq: int
    id: str
    at: float
    writer: str
    events: Sequence[Event]
    traceparent: str | None = None


# Not a sign that anyone is using the scope.
HOUSEKEEPING = frozenset({StageSettled, WriteRejected, NotesMade, Summarised, SnapshotTaken})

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
        raise StoreUnavailableError(message, code="STORE_FORMAT") from error


def unreadable(cause: str) -> StoreUnavailableError:
    return StoreUnavailableError(
        f"This store was written by a newer ClawVM: {cause}. Upgrade ClawVM to read it.",
        code="STORE_FORMAT",
    )
