"""The events of a scope's log. They hold references and counts, never the user's text."""

from clawvm.core.events.base import Event
from clawvm.core.events.codec import Commit, decode, dump_event, encode, unreadable
from clawvm.core.events.memory import (
    PageErased,
    PageWritten,
    Rejection,
    StageSettled,
    WriteRejected,
    WriteStaged,
)
from clawvm.core.events.transcript import (
    Branched,
    Calibrated,
    Closed,
    Compacted,
    MessageAdded,
    NotesMade,
    PagedIn,
    Reset,
    ResultReused,
    RoundsHidden,
    SessionOpened,
    SlotSet,
    SnapshotTaken,
    Summarised,
    TurnTaken,
)

__all__ = [
    "Branched",
    "Calibrated",
    "Closed",
    "Commit",
    "Compacted",
    "Event",
    "MessageAdded",
    "NotesMade",
    "PageErased",
    "PageWritten",
    "PagedIn",
    "Rejection",
    "Reset",
    "ResultReused",
    "RoundsHidden",
    "SessionOpened",
    "SlotSet",
    "SnapshotTaken",
    "StageSettled",
    "Summarised",
    "TurnTaken",
    "WriteRejected",
    "WriteStaged",
    "decode",
    "dump_event",
    "encode",
    "unreadable",
]
