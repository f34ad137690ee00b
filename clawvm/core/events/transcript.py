"""The events of a session's messages and turns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pydantic.dataclasses import dataclass as validated

from clawvm.core.events.base import Event
from clawvm.core.events.memory import Rejection
from clawvm.core.faults import Fault
from clawvm.core.layout import Block, CacheMark, Footprint
from clawvm.core.pages import Role, ScopeKind

_USUAL_COUNTER = "o200k_base"

Slot = Literal["system", "tools", "trailer"]


@validated(frozen=True, kw_only=True)
class SessionOpened(Event):
    """The first event of a session, which names its owner and fixes its message format."""

    name = "session_opened"

    user: str | None
    format: str
    parent: str | None = None


@validated(frozen=True, kw_only=True)
class Claimed(Event):
    """A guest's session is this user's from here on."""

    name = "claimed"

    user: str


@validated(frozen=True, kw_only=True)
class Remembering(Event):
    """From here on, the session finds its user's others of this group, and they find it."""

    name = "remembering"

    group: str = ""


@validated(frozen=True, kw_only=True)
class Borrowing(Event):
    """The session is about to read these others, and may keep copies of their text.

    It is committed first, so that an erasure in one of them cannot miss the session.
    """

    name = "borrowing"

    sessions: tuple[str, ...]


@validated(frozen=True, kw_only=True)
class CopiesErased(Event):
    """Copies of another session's text were deleted, since that text was erased."""

    name = "copies_erased"


@validated(frozen=True, kw_only=True)
class Withdrawn(Event):
    """The session is being erased, so others may read it no more."""

    name = "withdrawn"

    until_used: bool = False
    """It is erased only if it stays idle."""


@validated(frozen=True, kw_only=True)
class SlotSet(Event):
    """A new version of the tools, the leading system messages or the trailer."""

    name = "slot_set"

    slot: Slot
    version: int
    load: Footprint
    counter: str = _USUAL_COUNTER
    redacted: bool = False
    """Of the tools: neither this version nor an earlier one is stored with credentials."""


@dataclass(kw_only=True, slots=True)
class MessageAdded(Event):
    """A transcript page. The event doubles as the page's row in the page table."""

    name = "message_added"

    page: int
    role: Role
    load: Footprint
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
    unsigned: Footprint | None = None
    """Its load without its signed thinking, if it has any."""
    aside: bool = False
    """It has the user's role, but is the harness speaking."""
    opens: tuple[str, ...] = ()
    """The ids by which pages of later units may name it: its async calls and its programs."""
    needs: tuple[int, ...] = ()
    """The heads of the earlier units that it names, without which a provider refuses it."""
    late: str = ""
    """The id of the async call that it answers, if that call is in an earlier unit."""
    unmarked: bool = False
    """It gets no cache mark of ours."""
    rules: bool = False
    """It holds a harness's standing instructions."""
    least: Footprint | None = None
    """If a harness or the provider wrote a part of it, the load of that part."""
    skill: bool = False
    """It is a skill that a harness loaded."""
    summary: Literal["", "adds", "hides"] = ""
    """It holds the provider's own summary. One that hides makes it ignore all earlier messages."""
    withheld: bool = False
    """It is a result that only refers to an earlier read of the same file."""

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
    """The pages up to `through` are hidden from later requests."""

    name = "reset"

    through: int
    resent: bool = False
    """Nobody reset again: these pages are hidden messages that the harness sent once more."""


@validated(frozen=True, kw_only=True)
class Unpinned(Event):
    """Later system messages have taken the place of these, which stop being floors."""

    name = "unpinned"

    pages: tuple[int, ...]
    by: int
    """The latest of those later messages. An edit that cuts it off pins these again."""


@validated(frozen=True, kw_only=True)
class Compacted(Event):
    """The caller asked for the next turn to repack."""

    name = "compacted"


@validated(frozen=True, kw_only=True)
class Calibrated(Event):
    """How a model counts tokens: `scale` thousandths of our count, plus `overhead`."""

    name = "calibrated"

    turn: int
    scale: int = 1_000
    overhead: int = 0
    ceiling: int = 0
    """After an overflow, the most that a request may count while the budget is `budget`."""
    budget: int = 0
    counter: str = _USUAL_COUNTER
    model: str = ""
    confirmed: bool = False
    """A later report agreed with `scale`."""
    refused: int = 0
    """The turn of the latest overflow."""
    relapses: int = 0
    """How often the model overflowed again once its ceiling had lapsed."""


@validated(frozen=True, kw_only=True)
class Closed(Event):
    """The caller ended the session. A later message opens it again."""

    name = "closed"


@validated(frozen=True, kw_only=True)
class PagedIn(Event):
    """The model read these pages back."""

    name = "paged_in"

    pages: tuple[str, ...]


@validated(frozen=True, kw_only=True)
class NameHeld(Event):
    """Which caller of the proxy holds the session's name, as fingerprints. Empty for nobody."""

    name = "name_held"

    person: str = ""
    caller: str = ""


@validated(frozen=True, kw_only=True)
class RoundsHidden(Event):
    """A proxy's client saw these pages as one reply, from this index after its system messages."""

    name = "rounds_hidden"

    pages: tuple[int, ...]
    index: int


@validated(frozen=True, kw_only=True)
class ResultReused(Event):
    """A repeated call was answered from this page, and did not run."""

    name = "result_reused"

    page: int


@validated(frozen=True, kw_only=True)
class NotesMade(Event):
    """A worker has been through the transcript up to a page, and stored the notes of these."""

    name = "notes_made"
    optional = True

    pages: tuple[int, ...]
    through: int


@validated(frozen=True, kw_only=True)
class Summarised(Event):
    """A worker asked a model to summarise this page."""

    name = "summarised"
    optional = True

    page: int
    used: bool
    """False if the model's summary failed the checks, and was not stored."""


@validated(frozen=True, kw_only=True)
class StoryWritten(Event):
    """A worker asked a model for the story of these pages.

    It is not optional: a release that passed over it would not erase the story with its pages.
    """

    name = "story_written"

    first: int
    last: int
    used: bool
    """False if the story failed the checks, and was not stored."""

    def covers(self, page: int) -> bool:
        return self.first <= page <= self.last


@validated(frozen=True, kw_only=True)
class SnapshotTaken(Event):
    """A worker wrote a snapshot with this commit."""

    name = "snapshot_taken"
    optional = True


@validated(frozen=True, kw_only=True)
class TurnRefused(Event):
    """No request was made, because the floors did not fit. The caller got a `BudgetError`."""

    name = "turn_refused"
    optional = True

    cause: str
    """The error's message, which holds only page ids and sizes."""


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
    model: str = ""
    shaped: bool = False
    """ClawVM's own blocks were joined to the caller's messages, and not sent apart."""
    withheld: int = 0
    """How much of the budget calibration kept it from using."""
    escaped: bool = False
    """Every label in its blocks is known to be ours. Format 1 did not see to that."""
    own_marks: bool = True
    """False if it went without ClawVM's cache marks."""
    trailer: int = 0
    """The version of the trailer that ended it, if one did."""
    trailer_before: int = 0
    """How many blocks came after that trailer, as a proxy's own rounds do."""
    summary_first: bool = False
    """The provider's own summary was moved to its start."""

    @property
    def counted(self) -> int:
        return self.tokens - self.correction
