"""Searching a session's history and memory, for the spans that a decision then reads."""

from __future__ import annotations

import logging
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from clawvm.core.draft import DetourError
from clawvm.core.failures import log_failure
from clawvm.core.spans import Span
from clawvm.engine.index_work import run_locked
from clawvm.engine.remembered import Circle, circle_of, search_remembered
from clawvm.formats.plain import valid_text
from clawvm.search.index import RankedPassage
from clawvm.store.effects import Op
from clawvm.tools.needs import for_search
from clawvm.tools.recall import MAX_QUERY_CHARS
from clawvm.tools.scope_search import ScopeSearch, history_search, scope_searches
from clawvm.turn.pages import Pages

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

_log = logging.getLogger("clawvm")

# Many of these are in the request already, or out of date.
_TURN_PASSAGES = 60
_PER_PAGE = 4


class Found(NamedTuple):
    """What a search found."""

    spans: list[Span]
    circle: Circle | None
    """What `read_remembered` needs to read the spans of other sessions."""


def search(session: SessionOps, query: str, limit: int, *, as_served: bool = False) -> Op[Found]:
    """Returns the best passage of each of the best pages, in order.

    A page may be erased or hidden before the caller's decision runs: see `recall.read_spans`.
    """
    query = valid_text(query[:MAX_QUERY_CHARS])
    matches: list[RankedPassage] = []
    decide = session.decide_as_served if as_served else session.decide
    searches, circle = yield from decide(
        lambda pages: (scope_searches(pages), circle_of(pages)),
        partial(for_search, session.settings),
    )
    for each in searches:
        matches += yield from _run(each, query, limit, 1)
    if circle:
        matches += yield from search_remembered(session.context, circle, query, limit)
    matches.sort(key=lambda match: -match.score)
    return Found([match.span for match in matches[:limit]], circle)


class TurnSearch:
    """The search of one turn, for page-in by demand. It runs between two runs of the decision."""

    def __init__(self) -> None:
        self._asked: object = None
        self._found: list[RankedPassage] = []

    def find(self, pages: Pages, query: str) -> list[RankedPassage]:
        """Returns the history's best passages, or raises `DetourError` to search for them."""
        # After a lost race or an erasure, the same numbers may name other text.
        asked = query, pages.stored.next_page, pages.transcript.visible, pages.draft.caches.identity
        if asked != self._asked:
            raise DetourError(partial(self._search, asked, history_search(pages, {}), query))
        return self._found

    def _search(self, asked: object, history: ScopeSearch, query: str) -> Op[None]:
        self._asked, self._found = asked, []
        try:
            self._found = yield from _run(history, valid_text(query), _TURN_PASSAGES, _PER_PAGE)
        except Exception as error:
            log_failure(_log, "A search failed, so the turn pages nothing in.", error)


def _run(search: ScopeSearch, query: str, limit: int, per_page: int) -> Op[list[RankedPassage]]:
    return run_locked(search.lock, search.backlog, partial(search.run, query, limit, per_page))
