"""Unpins the later system messages that newer ones have replaced, so that floors stay bounded.

A system message in mid-conversation is a floor. But some harnesses add one on every turn, with the
time or a to-do list, and those would fill any budget.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from clawvm.core.events import Unpinned
from clawvm.turn.pages import Pages

# Numbers and ids are what changes from one reminder to the next.
_WORD = re.compile(r"\b[^\W\d]+\b")
_ALIKE = 0.6
_SERIES_COMPARED = 32
_SERIES = 8
# So many within twice as many of the user's messages are a habit, and not a new rule now and then.
_HABIT = 5
_LEAST_ROOM_SHARE = 0.2
# Each floor splits the paged-out history, and each part takes a pointer.
_POINTER_TOKENS = 42


class _Floor(NamedTuple):
    page: int
    tokens: int
    words: frozenset[str]


def unpin_superseded(pages: Pages, room: int) -> bool:
    """Unpin what newer system messages replace. `room` is what all the floors leave free."""
    rows = [row for row in pages.transcript.floors() if row.role == "system"]
    if len(rows) < 2:
        return False
    pages.prefetch(row.page for row in rows)
    space = room + sum(pages.footprint(row).tokens for row in rows)

    # Of equal messages the last is kept, so that on, off, on ends as on.
    latest = {}
    for row in rows:
        view = pages.message(row.page).view
        said = view.text, view.unknown_fields, view.unknown_blocks, view.media and row.page
        latest[said] = _Floor(
            row.page, pages.footprint(row).tokens + _POINTER_TOKENS, _words(view.text)
        )
    kept = sorted(latest.values())

    if _tokens(kept) > space / 2 and _is_habit(kept, pages.transcript.asks):
        kept = _newest_of_each_series(kept, _SERIES)
    if _tokens(kept) > space * (1 - _LEAST_ROOM_SHARE) and _is_habit(kept, pages.transcript.asks):
        kept = _least_routine(_newest_of_each_series(kept, 2), space // 4)

    staying = {floor.page for floor in kept}
    if gone := tuple(row.page for row in rows if row.page not in staying):
        pages.changes.emit_exclusive(Unpinned(pages=gone, by=rows[-1].page))
    return bool(gone)


def _newest_of_each_series(floors: Sequence[_Floor], length: int) -> list[_Floor]:
    """Keep only the newest messages of each series.

    A series is messages in nearly the same words, sent on at least `length` occasions.
    """
    groups: list[list[_Floor]] = []
    for floor in reversed(floors):
        recent = range(len(groups))[-_SERIES_COMPARED:]
        at = next((at for at in reversed(recent) if _alike(groups[at][0], floor)), None)
        groups.append([] if at is None else groups.pop(at))
        groups[-1].append(floor)
    kept = []
    for newest_first in groups:
        occasions = _occasions(newest_first[::-1])
        in_series = len(occasions) >= length
        kept += [f for f in newest_first if not in_series or f.page >= occasions[-1]]
    return sorted(kept)


def _least_routine(floors: Sequence[_Floor], tokens: int) -> list[_Floor]:
    """Keep the newest, and older ones up to `tokens`.

    A rule, short and in its own words, goes last.
    """
    uses = Counter(word for floor in floors for word in floor.words)
    newest = _occasions(floors)[-1]
    older, kept = [f for f in floors if f.page < newest], [f for f in floors if f.page >= newest]
    left = tokens
    routine = {f.page: f.tokens + sum(uses[word] - 1 for word in f.words) for f in older}
    for floor in sorted(older, key=lambda f: (routine[f.page], -f.page)):
        left -= floor.tokens
        if left < 0:
            break
        kept.append(floor)
    return kept


def _is_habit(floors: Sequence[_Floor], asks: Sequence[int]) -> bool:
    occasions = _occasions(floors)[-_HABIT:]
    return len(occasions) == _HABIT and sum(ask > occasions[0] for ask in asks) <= 2 * _HABIT


def _occasions(floors: Sequence[_Floor]) -> list[int]:
    """Return the first page of each run of messages that came together."""
    pages = {floor.page for floor in floors}
    return [floor.page for floor in floors if floor.page - 1 not in pages]


def _alike(one: _Floor, other: _Floor) -> bool:
    return len(one.words & other.words) > _ALIKE * len(one.words | other.words)


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def _tokens(floors: Sequence[_Floor]) -> int:
    return sum(floor.tokens for floor in floors)
