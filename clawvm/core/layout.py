"""A layout: what a request holds, in order, by reference. It is part of the stored format."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from clawvm.core.pages import Resolution

# A turn adds up dozens of loads, and this is several times quicker than calling the class.
_new = tuple.__new__
_load = attrgetter("load")


class Footprint(NamedTuple):
    """The three things that a provider limits in a request."""

    tokens: int = 0
    size: int = 0
    images: int = 0

    def plus(self, other: Footprint) -> Footprint:
        return _new(Footprint, (self[0] + other[0], self[1] + other[1], self[2] + other[2]))

    def minus(self, other: Footprint) -> Footprint:
        return _new(Footprint, (self[0] - other[0], self[1] - other[1], self[2] - other[2]))

    def within(self, limit: Footprint) -> bool:
        return self[0] <= limit[0] and self[1] <= limit[1] and self[2] <= limit[2]


def total(loads: Iterable[Footprint]) -> Footprint:
    tokens = size = images = 0
    for load in loads:
        tokens += load[0]
        size += load[1]
        images += load[2]
    return _new(Footprint, (tokens, size, images))


Reason = Literal[
    "pinned",  # a rule, or a result that its tool's policy pins
    "ask",  # the user's latest message
    "task",  # the earlier message that the latest one carries on
    "recent",  # in the tail, which goes out word for word
    "oversize",  # too large for its share of the room
    "utility",  # the planner bought this resolution
    "evicted",  # behind a range pointer
    "reset",  # hidden by a reset
    "repair",  # stands in for a missing result
    "page_in",  # the model asked for it
    "demand",  # a search found it for the user's request, or for a failure
    "changed",  # memory that changed since the prefix was laid out
    "unknown",  # a reason that a newer ClawVM gave
]

BlockKind = Literal[
    "message",  # one page as the provider's own kind of message, whole or shrunk
    "note",  # one page that cannot be such a message: a result without a call
    "digest",  # a range pointer, then whatever is kept of the pages in that range
    "repair",
    "closing",  # ends a tool turn whose thinking had to be left out
    "attachment",  # the media of a page that was read back
    "rules",
    "memory",
    "passages",  # a heading, then quotes of paged-out pages that bear on what comes next
    "unknown",  # a kind that a newer ClawVM wrote: its parts' renderings, as a user message
]


class Part(NamedTuple):
    """One page in a block, at one resolution."""

    page: str
    resolution: Resolution
    reason: Reason
    tokens: int
    ref: str = ""
    """The stored rendering; empty for an original."""
    revision: str = ""
    """For a memory page, the text reference of the version that is shown."""


class Edit(NamedTuple):
    """What a provider's rules change in a message on its way out."""

    unsigned: bool = False
    """Its signed thinking is left out."""
    ids: tuple[str, ...] = ()
    """New ids for its calls, or for the call that it answers."""


class Block(NamedTuple):
    """One outgoing message. `first` and `last` are the transcript pages that it belongs to."""

    kind: BlockKind
    first: int
    last: int
    load: Footprint
    parts: tuple[Part, ...]
    edit: Edit | None = None

    @property
    def is_original(self) -> bool:
        return self.kind == "message" and not self.parts[0].ref

    @property
    def stands_for_pages(self) -> bool:
        return self.kind in ("message", "note", "digest")

    @property
    def shows_pages(self) -> bool:
        return self.stands_for_pages or self.kind == "passages"


def footprint_of(blocks: Iterable[Block]) -> Footprint:
    return total(map(_load, blocks))


TOOLS_PAGE = 0


class CacheMark(NamedTuple):
    """A caller's cache mark, which belongs to one request and not to the message."""

    page: int
    """A transcript page, -1, -2, ... for the leading system messages, or `TOOLS_PAGE`."""
    block: int
    """The content block or the tool that carries it, or -1 for the message itself."""
    value: dict[str, Any]
