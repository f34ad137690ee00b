"""What ClawVM knows of one agent harness."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from clawvm.formats.base import Json
from clawvm.harnesses.logs import HarnessLog, Record
from clawvm.text.calls import ArgumentNames

FilePurpose = Literal["instructions", "handbook", "identity", "user", "memory"]
"""What a workspace file holds. In a handbook, only a section that is worded as a rule is one."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The facts about one harness. Each harness's folder defines one, as `PROFILE`."""

    name: str
    """As `--format` takes it."""
    format: str
    """The format of its messages."""
    wrote: Callable[[Json], bool]
    """Whether a record of a log is one that only this harness writes."""
    read_log: Callable[[Sequence[Record]], HarnessLog]
    aside: re.Pattern[str] | None = None
    """Matches the whole of a text block that the harness sends under the user's role."""
    arguments: ArgumentNames = field(default_factory=ArgumentNames)
    """What its tools call their arguments."""
    workspace_files: Mapping[str, FilePurpose] = field(default_factory=dict)
    """By name in lower case, up to the first dot."""
    note_folders: tuple[str, ...] = ()
    """The folders of a workspace in which its agent keeps notes."""
