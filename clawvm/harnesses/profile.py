"""What ClawVM knows of one agent harness."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clawvm.formats.base import Format, Json
from clawvm.harnesses.logs import HarnessLog, Record
from clawvm.text.calls import ArgumentNames

FilePurpose = Literal["instructions", "handbook", "identity", "user", "memory"]
"""What a workspace file holds. In a handbook, only a section that is worded as a rule is one."""

Remark = Literal["rules", "skill", "aside", "trailer"]
"""What a harness says under the user's role. A trailer ends one request, and is then dropped."""


class Thread(NamedTuple):
    """The conversation that a request belongs to, by the harness's own ids."""

    session: str
    agent: str | None = None
    """A subagent's id."""
    is_side_call: bool = False
    """It only borrows the ids, as a request for a title does."""
    person: Sequence[str] | None = None
    """Who sent it, if the body's usual fields also hold what changes during a conversation."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The facts about one harness. Each harness's folder defines one, as `PROFILE`."""

    name: str
    """As `--format` takes it."""
    format: str
    """The format of the messages in its logs."""
    other_formats: tuple[str, ...] = ()
    """The other formats in which it sends requests."""
    wrote: Callable[[Json], bool]
    """Whether a record of a log is one that only this harness writes."""
    read_log: Callable[[Sequence[Record]], HarnessLog]
    thread: Callable[[Mapping[str, str], Json], Thread | None] = lambda headers, body: None
    """Reads its ids from a request's headers and body. None for another program's request."""
    remarks: Mapping[Remark, re.Pattern[str]] = field(default_factory=dict)
    """Each matches at the start of a text block under the user's role. The first match counts."""
    parks_trailers_in: tuple[str, ...] = ()
    """The formats in which its trailer stays behind the user's request until the next one."""
    subject: re.Pattern[str] | None = None
    """Finds what rules are about, such as their file. Newer ones on the same replace them."""
    withheld: re.Pattern[str] | None = None
    """Matches at the start of a result that only refers to an earlier read of the same file."""
    objection: re.Pattern[str] | None = None
    """Matches at the start of a result in which the user refuses a call, up to their own words."""
    preamble: re.Pattern[str] | None = None
    """Matches the whole lines of bookkeeping that open a result, with its `exit` code if any."""
    inner_call: Callable[[str, str], tuple[str, str] | None] = lambda name, arguments: None
    """Finds the name and arguments of the call that a call of a scripting tool stands for."""
    arguments: ArgumentNames = field(default_factory=ArgumentNames)
    """What its tools call their arguments."""
    workspace_files: Mapping[str, FilePurpose] = field(default_factory=dict)
    """By name in lower case, up to the first dot."""
    note_folders: tuple[str, ...] = ()
    """The folders of a workspace in which its agent keeps notes."""

    def sends(self, format: Format) -> bool:
        return format.name == self.format or format.name in self.other_formats
