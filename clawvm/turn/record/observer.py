"""Shows the observer a live turn: the request as rendered, and the log since the turn before.

It is not shown the layout's own account of itself, so a bug in the planner appears as a fault.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.observer import Observer
from clawvm.core.pages import TYPE_OF_ROLE, PageType, message_id
from clawvm.formats.messages import Message
from clawvm.turn.instructions import harness_blocks
from clawvm.turn.layout.memory_renderings import memory_pages
from clawvm.turn.own_tools import MEMORY_READ
from clawvm.turn.pages import Pages

_LOOKS_EMPTY = re.compile(r"(?i)\W*(null|none|nothing( found)?|no \w+( found)?|not found)?\W*")
_PIN_FAULTS = ("pinned_invariant_miss", "bootstrap_loss")


def observe(
    pages: Pages, before: Sequence[Message], body: Sequence[Message], grew: bool
) -> Observer:
    """Find a turn's faults, alerts and hits.

    `before` is the last request; `grew` says that this one begins with all of it.
    """
    observer, transcript = Observer(), pages.transcript
    _observe_floors(observer, pages, body, grew)
    for kind, stage in pages.draft.table.memory.unflushed:
        observer.boundary(kind, [f"stage {stage}"])
    for row in map(transcript.row, transcript.visible.after(transcript.laid_out_through)):
        if row.answers is not None:
            _observe_result(observer, pages, row, before)
    return observer


def _observe_floors(observer: Observer, pages: Pages, body: Sequence[Message], grew: bool) -> None:
    transcript, last = pages.transcript, pages.stored.turn
    # What a request held, one that only adds to it holds too.
    settled = grew and last is not None and not any(f.kind in _PIN_FAULTS for f in last.faults)
    rows = [row for row in transcript.floors() if not row.summary]
    if transcript.ask and pages.settings.oversize == "error":
        rows.append(transcript.row(transcript.ask))
    if settled:
        rows = [row for row in rows if row.page > transcript.laid_out_through]
        if not rows and last and last.seen == pages.seen:
            return
    pages.prefetch(row.page for row in rows)
    pinned: dict[str, PageType] = {message_id(row.page): TYPE_OF_ROLE[row.role] for row in rows}
    texts = {message_id(row.page): [_floor_text(pages, row)] for row in rows}
    if not settled or (last and last.seen != pages.seen):
        for scope, contents in pages.memory.items():
            for page in memory_pages(scope, contents, list(contents.table.pinned)):
                pinned[page.name], texts[page.name] = (
                    page.revision.type,
                    [f.text for f in page.renderings],
                )
    boundary = transcript.must_repack if transcript.must_repack in ("compact", "reset") else None
    observer.request(pinned.items(), lambda page: _shows(body, texts[page]), boundary)


def _floor_text(pages: Pages, row: MessageAdded) -> str:
    message = pages.message(row.page)
    if row.rules and row.page != pages.transcript.ask:
        return "".join(block["text"] for block in harness_blocks(pages.format, message)[:1])
    return message.view.text


def _observe_result(
    observer: Observer, pages: Pages, row: MessageAdded, before: Sequence[Message]
) -> None:
    if earlier := row.repeats or row.refetches:
        # The model chose the call from the last request. If there was none in between, as when a
        # whole history arrives at once, nothing had been evicted.
        unsent = earlier > pages.transcript.laid_out_through
        resident = unsent or _holds_result(pages, before, row, earlier)
        if row.repeats:
            observer.repeat(message_id(earlier), resident=resident)
        else:
            observer.demand(message_id(earlier), resident=resident)
    elif row.tool != MEMORY_READ.name:
        observer.hits += 1
    elif not row.quotes and pages.settings.memory_tools:
        # Every answer of ours says what happened, so an empty one is the harness's doing.
        text = pages.message(row.page).view.text
        empty = len(text) < 80 and bool(_LOOKS_EMPTY.fullmatch(text))
        observer.lookup(message_id(row.page), answered=False, looks_empty=empty)


def _holds_result(pages: Pages, before: Sequence[Message], row: MessageAdded, earlier: int) -> bool:
    text = pages.message(row.page).view.text
    if len(text) >= 40:
        return _shows(before, [text])
    # So short a text is in any request, so it has to be that page's own.
    name = message_id(earlier)
    parts = (part for block in pages.stored.blocks for part in block.parts)
    return any(part.page == name and part.resolution == "full" for part in parts)


def _shows(messages: Sequence[Message], texts: Sequence[str]) -> bool:
    return any(text in message.view.text for message in reversed(messages) for text in texts)
