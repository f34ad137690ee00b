"""Lists the pages that a reader sees, a bounded number at a time and without their text."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, get_args

from clawvm.core.effort import expect_work_on
from clawvm.core.pages import ScopeKind, message_id, message_number
from clawvm.core.spans import OwnScope, split_name
from clawvm.text.labels import NEWLINE, Safe, join, json_string, label, spelled
from clawvm.tools.reading import ToolError
from clawvm.turn.pages import Pages

_MOST_LISTED = 100
_ORDER: tuple[OwnScope, ...] = ("session", "user", "shared", "history")


class Entry(NamedTuple):
    """One page of a listing."""

    name: str
    """As `memory_read` takes it: `user:notes`, or `m12`."""
    about: str
    is_object: bool = False


class Listing(NamedTuple):
    entries: list[Entry]
    has_more: bool


def list_pages(
    pages: Pages, scopes: Sequence[OwnScope], *, prefix: str = "", after: str = ""
) -> Listing:
    """List the live pages whose ids start with `prefix`, from the one that follows `after`.

    That page need not exist any more, so writes and erasures between calls shift nothing.
    """
    if not (last := place_of(after) if after else (_ORDER[0], "")):
        raise ToolError("error", "after must be a listed page, such as user:notes")
    last_scope, last_id = last
    left = [scope for scope in _ORDER[_ORDER.index(last_scope) :] if scope in scopes]

    def entries(scope: OwnScope) -> Iterator[Entry]:
        start = last_id if scope == last_scope else ""
        if scope == "history":
            return _messages(pages, prefix, start)
        return _memory_pages(pages, scope, prefix, start)

    found = list(islice(chain.from_iterable(map(entries, left)), _MOST_LISTED + 1))
    return Listing(found[:_MOST_LISTED], len(found) > _MOST_LISTED)


def word_listing(pages: Pages, listing: Listing, allowance: int) -> str:
    """Word as much of a listing as fits the allowance, and say how to go on."""
    if not listing.entries:
        return label("[ClawVM ok: no pages]")
    lines: list[Safe] = []
    for entry in listing.entries:
        line = label("[{} ({})]", spelled(entry.name), entry.about)
        tokens = pages.count(line + NEWLINE)
        # The last name is given twice.
        if lines and 2 * tokens > allowance:
            break
        allowance -= tokens
        lines.append(line)
    if listing.has_more or len(lines) < len(listing.entries):
        last = json_string(listing.entries[len(lines) - 1].name)
        lines.append(label("[ClawVM more: repeat this call with after={}]", last))
    return join(lines, NEWLINE)


def place_of(name: str) -> tuple[OwnScope, str] | None:
    """Split a page's full name into its scope and its id. None if it is not such a name."""
    if message_number(name):
        return "history", name
    scope, page = split_name(name)
    return (scope, page) if page and scope in get_args(ScopeKind) else None


def _memory_pages(pages: Pages, scope: ScopeKind, prefix: str, after: str) -> Iterator[Entry]:
    rows = pages.memory[scope].table.rows
    expect_work_on(rows)
    ids = (id_ for id_, row in rows.items() if id_ > after and id_.startswith(prefix) and row.live)
    ids = (id_ for id_ in ids if pages.sees(scope, id_))
    for id_ in heapq.nsmallest(_MOST_LISTED + 1, ids):
        row = rows[id_]
        yield Entry(f"{scope}:{id_}", f"{row.head.type}, version {row.version}", row.is_object)


def _messages(pages: Pages, prefix: str, after: str) -> Iterator[Entry]:
    transcript = pages.transcript
    for page in transcript.visible.after(message_number(after) or 0):
        if page not in transcript.erased and (name := message_id(page)).startswith(prefix):
            row = transcript.row(page)
            yield Entry(name, f"tool {row.tool}".strip() if row.role == "tool" else row.role)
