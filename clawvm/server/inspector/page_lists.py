"""The lists of a turn's pages: those that were sent, left out, changed, or stored after it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import message_number
from clawvm.core.spans import split_name
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Memories, Placements, Report, memory_row, version_at
from clawvm.server.inspector import stories
from clawvm.server.inspector.captions import captioned
from clawvm.server.inspector.sessions import Opened
from clawvm.server.inspector.windows import window
from clawvm.store.effects import Op
from clawvm.turn.pages import Pages

Selection = Literal["sent", "changed", "out", "pending"]

_ROWS_SHOWN = 100
_NOT_SENT: Report = {"resolution": None, "sent_tokens": 0, "reason": None}


def pages(session: Opened, turn: int | None, selection: Selection, offset: int) -> Op[Report]:
    """List some of a turn's pages, by default the latest turn's."""
    timeline, turn = session.timeline, turn or len(session.timeline.points)
    latest = timeline.transcript.draft()
    then = latest if selection == "pending" else (yield from timeline.at(turn)).transcript
    placed = Placements(then)
    # A message stays a number until it is shown, as there may be many thousands.
    listed: Sequence[int | Report]
    counts = {}
    if selection == "pending":
        listed = list(then.branch.after(then.laid_out_through))
    elif selection == "sent":
        listed = _rows(placed, _sent(placed), session.memories)
    elif selection == "out":
        absent = sorted(set(range(1, then.next_page)) - _sent(placed))
        memory = _memory_left_out(placed, session.memories)
        listed, counts = [*absent, *memory], {"messages": len(absent), "memory": len(memory)}
    else:
        before = (yield from timeline.at(turn - 1)).transcript if turn > 1 else Transcript()
        listed = _changes(session, turn, before, placed)
    shown, place = window(listed, offset, _ROWS_SHOWN)
    rows = [placed.message(each) if isinstance(each, int) else each for each in shown]
    items = yield from session.read(lambda pages: captioned(pages, latest, rows))
    return place | counts | {"items": items}


def first_sent(pages: Pages, memories: Memories) -> Report:
    """List the first of the latest request's pages, with no index."""
    placed = Placements(pages.transcript)
    rows, place = window(_rows(placed, _sent(placed), memories), 0, _ROWS_SHOWN)
    return place | {"items": captioned(pages, pages.transcript, rows)}


def page_row(page: str, then: Transcript, latest: Transcript, memories: Memories) -> Report:
    """Report on one page at a turn, even if it was only stored later."""
    placed, number = Placements(then), message_number(page) or 0
    if 0 < number < then.next_page:
        return placed.message(number)
    known = [*placed.slots(), *placed.memory(memories), *_memory_left_out(placed, memories)]
    by_name: dict[str, Report] = {row["page"]: row for row in known}
    if page in by_name:
        return by_name[page]
    if 0 < number < latest.next_page:
        return Placements(latest).message(number) | _NOT_SENT | {"why": "stored after this turn"}
    scope, name = split_name(page)
    if scope in memories and (unsent := memories[scope].rows.get(name)):
        row = memory_row(page, unsent, unsent.version, None)
        unseen = {"why": "a fact drawn from other sessions, which this one does not see"}
        return row if unsent.is_seen_by(latest.remember) else row | unseen
    raise InvalidInputError(f"The session has no page {page!r}.", code="NOT_FOUND")


def _memory_left_out(placed: Placements, memories: Memories) -> list[Report]:
    """Report on the memory pages that a turn could have sent and did not, in their version then."""
    transcript, rows = placed.transcript, []
    sent = {row["page"] for row in placed.memory(memories)}
    seen = transcript.turn.seen if transcript.turn else {}
    for scope, table in memories.items():
        for page, row in sorted(table.rows.items()):
            version = version_at(row, seen.get(scope, 0))
            was_live = version > row.erased_through and row.revisions[version - 1].op != "archive"
            if was_live and row.is_seen_by(transcript.remember) and f"{scope}:{page}" not in sent:
                rows.append(memory_row(f"{scope}:{page}", row, version, None))
    return rows


def _sent(placed: Placements) -> set[int]:
    return {number for page in placed.shown if (number := message_number(page))}


def _rows(placed: Placements, numbers: set[int], memories: Memories) -> list[Report]:
    stored = sorted(number for number in numbers if number < placed.transcript.next_page)
    return [*placed.slots(), *placed.memory(memories), *map(placed.message, stored)]


def _changes(session: Opened, turn: int, earlier: Transcript, now: Placements) -> list[Report]:
    """Report on the pages that a turn moved, as their stories do, the largest move first."""
    before = Placements(earlier)
    numbers = _sent(before) | _sent(now) | set(range(earlier.next_page, now.transcript.next_page))
    # Of a memory page that is sent in several versions, the newest stands for all.
    old = {row["page"]: row for row in _rows(before, numbers, session.memories)}
    new = {row["page"]: row for row in _rows(now, numbers, session.memories)}
    changes = [
        (new.get(page) or old[page] | _NOT_SENT) | told | {"before": old.get(page)}
        for page in new | old
        if (told := stories.change_at(session, page, turn))
    ]
    return sorted(changes, key=_tokens_moved, reverse=True)


def _tokens_moved(change: Report) -> int:
    before = change["before"]["sent_tokens"] if change["before"] else 0
    return int(abs(change["sent_tokens"] - before))
