"""Defines an extract: all that a note might show of one page, with the tokens of each part.

It depends only on the page and the call that it answers, so a worker can make it ahead of time,
and a repack only selects. A change to how one is made needs a new `stored.VERSION`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from clawvm.core.pages import Resolution
from clawvm.text.labels import Safe


class Gist(NamedTuple):
    """A page's text, whole or shortened."""

    resolution: Resolution
    text: Safe
    tokens: int
    """The tokens of the text as `after_label` words it."""
    names: Sequence[str]


class Passage(NamedTuple):
    """Consecutive lines of a file, exactly, without their gutter."""

    path: str
    first: int
    last: int
    text: str
    tokens: int
    """The tokens of the text once it is escaped."""
    names: Sequence[str]
    marks: Sequence[int]


class Line(NamedTuple):
    """One whole line of a log or of search results, or one value of JSON."""

    text: str
    tokens: int
    names: Sequence[str]
    tells: int = 0
    """How much it says of the outcome: 2 for a failure, and 1 for the next or last line."""
    key: str = ""
    """A JSON value's."""


class Effects(NamedTuple):
    """What a page does to the files that older pages show."""

    replaces: Sequence[str] = ()
    """Files that it shows or writes whole."""
    removed: Mapping[str, Sequence[int]] = MappingProxyType({})
    """For each file that it edits, the marks of the lines that it takes out."""
    fragments: Sequence[tuple[str, str]] = ()
    """Each file and text of an edit too short for a mark, such as part of a line."""
    rewrites: Sequence[str] = ()
    """Files and folders that a command changes in a way that is not shown."""
    unknown: bool = False
    """It runs something that may change any file."""
    refused: Sequence[str] = ()
    """Files that its call was to edit, and failed to."""


class Extract(NamedTuple):
    """All that a note might show of one page. It is stored as a list: add fields at the end."""

    kind: str
    """A result's kind; or "user", or "reply"."""
    title: str
    """A result's call, or a message's role."""
    title_tokens: int = 1
    title_names: Sequence[str] = ()
    names: Mapping[str, float] = MappingProxyType({})
    """Its identifiers, each with how much the page dwells on it."""
    call: int = 0
    """For a result, a checksum of its call. For a message, how many calls it makes."""
    outcome: str = ""
    """For a result, a word or two on how its call ended."""
    gists: Sequence[Gist] = ()
    """From the smallest up."""
    lines: Sequence[Line] = ()
    passages: Sequence[Passage] = ()
    numbering: str = ""
    """What a passage's `first` counts lines of: "file", "page", or nothing."""
    effects: Effects = Effects()
    reads: str | None = None
    """The file that it shows; empty if it shows parts of several."""
    unlisted: Sequence[str] = ()
    """Identifiers that it holds, but that are too many for `names`."""
    failed: bool = False
    summarised: bool = False

    @property
    def is_result(self) -> bool:
        return self.kind not in ("user", "reply")
