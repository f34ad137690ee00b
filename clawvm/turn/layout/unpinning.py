"""Unpins the floors that newer ones have replaced, so that floors stay bounded.

A system message in mid-conversation is a floor. But some harnesses add one on every turn, with the
time or a to-do list, and those would fill any budget. So would a harness's skills and rules.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from clawvm.core.events import MessageAdded, Unpinned
from clawvm.harnesses import subjects_of
from clawvm.text.likeness import alike, plain_words
from clawvm.turn.pages import Pages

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
    """Unpin what newer floors replace. `room` is what all the floors leave free."""
    floors, unpinned = pages.transcript.floors(), False
    for rows, choose in (
        ([row for row in floors if row.summary], lambda pages, rows, room: {rows[-1].page}),
        ([row for row in floors if row.role == "system"], _system_messages_staying),
        ([row for row in floors if row.skill or row.rules], _instructions_staying),
    ):
        if len(rows) > 1 or (rows and room < _POINTER_TOKENS * (len(floors) + 1)):
            pages.prefetch(row.page for row in rows)
            staying = choose(pages, rows, room)
            if gone := [row for row in rows if row.page not in staying]:
                event = Unpinned(
                    pages=tuple(row.page for row in gone),
                    by=max(rows[-1].page, pages.transcript.ask * (rows[-1] in gone)),
                )
                pages.changes.emit_exclusive(event)
                room, unpinned = room + sum(pages.footprint(row).tokens for row in gone), True
    return unpinned


def _instructions_staying(pages: Pages, rows: Sequence[MessageAdded], room: int) -> set[int]:
    """Keep the newest on each subject. The oldest go if they leave no room to work in.

    The first and the last rules always stay, and the last skill unless it would fail the turn.
    """
    kept = sorted({_subject(pages, row): row.page for row in rows}.values())
    tokens = {row.page: pages.footprint(row).tokens + _POINTER_TOKENS for row in rows}
    space = room + sum(tokens.values()) - _POINTER_TOKENS * len(rows)
    left = space - sum(tokens[page] for page in kept)
    skills = [page for page in kept if pages.transcript.row(page).skill]
    rules = [page for page in kept if page not in skills]
    for page in [*skills[:-1], *rules[1:-1], *skills[-1:]]:
        if left < (_POINTER_TOKENS if page in skills[-1:] else space * _LEAST_ROOM_SHARE):
            kept.remove(page)
            left += tokens[page]
    return set(kept)


def _subject(pages: Pages, row: MessageAdded) -> object:
    """Tell what instructions are about. Any with the user's own words are unique."""
    text = pages.message(row.page).view.text
    return (row.rules and row.aside and subjects_of(text)) or text


def _system_messages_staying(pages: Pages, rows: Sequence[MessageAdded], room: int) -> set[int]:
    space = room + sum(pages.footprint(row).tokens for row in rows)

    # Of equal messages the last is kept, so that on, off, on ends as on.
    latest = {}
    for row in rows:
        view = pages.message(row.page).view
        said = view.text, view.unknown_fields, view.unknown_blocks, view.media and row.page
        tokens = pages.footprint(row).tokens + _POINTER_TOKENS
        latest[said] = _Floor(row.page, tokens, plain_words(view.text))
    kept = sorted(latest.values())

    if _tokens(kept) > space / 2 and _is_habit(kept, pages.transcript.asks):
        kept = _newest_of_each_series(kept, _SERIES)
    if _tokens(kept) > space * (1 - _LEAST_ROOM_SHARE) and _is_habit(kept, pages.transcript.asks):
        kept = _least_routine(_newest_of_each_series(kept, 2), space // 4)
    return {floor.page for floor in kept}


def _newest_of_each_series(floors: Sequence[_Floor], length: int) -> list[_Floor]:
    """Keep only the newest messages of each series.

    A series is messages in nearly the same words, sent on at least `length` occasions.
    """
    groups: list[list[_Floor]] = []
    for floor in reversed(floors):
        recent = range(len(groups))[-_SERIES_COMPARED:]
        at = next((at for at in reversed(recent) if alike(groups[at][0].words, floor.words)), None)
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


def _tokens(floors: Sequence[_Floor]) -> int:
    return sum(floor.tokens for floor in floors)
