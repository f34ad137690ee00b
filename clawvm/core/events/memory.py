"""The events of memory pages, staged writes, erasure and archiving."""

from __future__ import annotations

from dataclasses import dataclass, field

from pydantic.dataclasses import dataclass as validated

from clawvm.core.events.base import Event
from clawvm.core.pages import Author, Operation, PageType, Pin, ScopeKind


@dataclass(frozen=True, kw_only=True, slots=True)
class Drawn:
    """Marks a version as a fact that a worker drew from a remembering session."""

    group: str
    """That session's group, or "" if it has none. Only sessions that remember alike see it."""
    as_of: float
    """When it was said. Nothing that was said earlier replaces it."""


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
    drawn: Drawn | None = None


@validated(frozen=True, kw_only=True)
class PageErased(Event):
    """A page's text was deleted, with everything made from it."""

    name = "page_erased"

    page: str
    message: bool = False
    """It is a transcript page, and not a memory page."""
    in_part: bool = False
    """Only some of its calls lost their arguments, or only a harness's rules in it stay."""
    through: int = 0
    """The last version that was erased, if later ones may stay."""
    expired: bool = False
    """Retention erased it. That is no use of the session, and refuses no staged write."""


@validated(frozen=True, kw_only=True)
class Embedded(Event):
    """A model has been through a scope's pages this far, and their vectors are stored."""

    name = "embedded"
    optional = True

    model: str
    through: int = 0
    """The last message."""
    written: tuple[int, str] = (0, "")
    """The last memory page after its commit, in the order of their commits and then their ids."""


@validated(frozen=True, kw_only=True)
class FactsClaimed(Event):
    """A worker may commit facts to this user's scope for as long as its claim is the latest."""

    name = "facts_claimed"

    claim: str = ""
    """Empty when an erasure takes the claim away."""


@validated(frozen=True, kw_only=True)
class FactsDrawn(Event):
    """A worker has read a session's messages for facts, as far as a page."""

    name = "facts_drawn"

    through: int
    cited: tuple[int, ...] = ()
    """Every message of the session that a current fact cites."""


@validated(frozen=True, kw_only=True)
class Archived(Event):
    """The session is in the archive, and this log is only its stub."""

    name = "archived"

    object: str = ""
    sha256: str = ""
    pages: int = 0
    turns: int = 0
    closed: bool = False
    writes: bool = False
    """Its messages call `memory_write`, so they may hold a memory page's text."""
    reads: bool = False
    """It holds a result of `memory_read` as text, and not by reference."""
    oldest_message: float | None = 0
    """No message that can expire was stored before this. None if it has none."""
    oldest_page: float | None = 0
    """The same for the versions of its own memory pages."""


@validated(frozen=True, kw_only=True)
class WriteStaged(Event):
    """A transaction waits in the session until it is committed to its scope."""

    name = "write_staged"

    stage: str
    scope: ScopeKind
    after: int
    """How far that scope's log had got."""
    may_pin: bool = True
    """The right of whoever staged it, which holds whoever commits it."""


@validated(frozen=True, kw_only=True)
class StageRedacted(Event):
    """The stage lost the text of its writes to a page that was erased."""

    name = "stage_redacted"

    stage: str


@validated(frozen=True, kw_only=True)
class StageReceived(Event):
    """A stage reached its scope: this commit holds its writes, or their rejection."""

    name = "stage_received"

    stage: str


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
    session: str | None = field(default=None, compare=False)
    """The session that it was written from."""
    expected_version: int | None = field(default=None, compare=False)
    """In a conflict, the version that the write named."""
    found_version: int | None = field(default=None, compare=False)
    """In a conflict, the version that the page was at."""


@validated(frozen=True, kw_only=True)
class WriteRejected(Event):
    """A transaction was refused."""

    name = "write_rejected"

    rejection: Rejection
    report: bool = False
    """The session's next prompt tells the caller."""
