"""Searching a session's history and memory, for the spans that a decision then reads."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from clawvm.core.draft import DetourError
from clawvm.core.failures import log_failure
from clawvm.core.spans import Span, SpanScope
from clawvm.engine.borrowing import borrow
from clawvm.engine.index_work import run_locked
from clawvm.engine.meaning.blend import Blend
from clawvm.engine.remembered import Circle, circle_of, search_remembered
from clawvm.formats.plain import valid_text
from clawvm.search.index import Meaning, RankedPassage
from clawvm.store.effects import Op
from clawvm.tools.needs import for_search
from clawvm.tools.recall import MAX_QUERY_CHARS
from clawvm.tools.scope_search import ScopeSearch, history_search, resident_weights, scope_searches
from clawvm.turn.layout.demand import Demand
from clawvm.turn.layout.relevance import Matches, to_borrow
from clawvm.turn.pages import Pages

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

_log = logging.getLogger("clawvm")

# Many of these are in the request already, or out of date.
_TURN_PASSAGES = 60
_PER_PAGE = 4
_EVERY_KIND: tuple[SpanScope, ...] = ("history", "remembered", "session", "user", "shared")


class Found(NamedTuple):
    """What a search found."""

    spans: list[Span]
    circle: Circle | None
    """What `read_remembered` needs to read the spans of other sessions."""
    meaning: Meaning
    reason: str | None
    """Why meaning played no part, or only some."""


def search(session: SessionOps, query: str, limit: int, *, as_served: bool = False) -> Op[Found]:
    """Returns the best passage of each of the best pages, in order.

    A page may be erased or hidden before the caller's decision runs: see `recall.read_spans`.
    """
    query = valid_text(query[:MAX_QUERY_CHARS])
    matches: list[RankedPassage] = []
    decide = session.decide_as_served if as_served else session.decide
    blend = Blend(session, query)
    wanted = blend.candidates(limit)
    searches, circle, resident = yield from decide(
        lambda pages: (scope_searches(pages), circle_of(pages), resident_weights(pages)),
        partial(for_search, session.settings),
    )
    for each in searches:
        matches += yield from _run(each, query, wanted, 1)
    if circle:
        matches += yield from search_remembered(session.context, circle, query, wanted)
    matches = yield from blend.add(matches, _EVERY_KIND, circle, resident)
    return Found([match.span for match in matches[:limit]], circle, blend.meaning, blend.reason)


class TurnSearch:
    """The search of one turn, for page-in by demand. It runs between two runs of the decision."""

    def __init__(self, session: SessionOps) -> None:
        self._session = session
        self._asked: object = None
        self._in_history: Sequence[RankedPassage] | None = None
        self._elsewhere: Matches | None = None
        self.meaning: Meaning = "off"

    def find(self, pages: Pages, demand: Demand, in_history: bool) -> Matches:
        """Returns the best passages, or raises `DetourError` to search for them."""
        # After a lost race or an erasure, the same numbers may name other text.
        stored, identity = pages.stored, pages.draft.caches.identity
        if (asked := (demand, stored.next_page, pages.transcript.visible, identity)) != self._asked:
            self._asked, self._in_history, self._elsewhere = asked, None, None
        history = history_search(pages, {}) if in_history and self._in_history is None else None
        circle = circle_of(pages) if self._elsewhere is None else None
        if history or circle:
            raise DetourError(partial(self._search, demand, history, circle, stored.borrows_from))
        ranked, said = self._elsewhere or Matches()
        ranked = [*ranked, *((in_history and self._in_history) or ())]
        return Matches(sorted(ranked, key=lambda match: -match.score), said)

    def _search(
        self,
        demand: Demand,
        history: ScopeSearch | None,
        circle: Circle | None,
        borrows_from: frozenset[str],
    ) -> Op[None]:
        query, context = valid_text(demand.query), self._session.context
        self._in_history = () if history else self._in_history
        self._elsewhere = Matches() if circle else self._elsewhere
        found: list[RankedPassage] = []
        kinds: list[SpanScope] = []
        try:
            # Most work is near in meaning to the work before it, so only a question goes by that.
            blend = Blend(self._session, query) if demand.kind == "question" else None
            limit = blend.candidates(_TURN_PASSAGES) if blend else _TURN_PASSAGES
            if history:
                found += yield from _run(history, query, limit, _PER_PAGE)
                kinds.append("history")
            if circle:
                found += yield from search_remembered(context, circle, query, limit, _PER_PAGE)
                kinds.append("remembered")
            if blend:
                found = yield from blend.add(found, kinds, circle, {demand.page: 0}, _PER_PAGE)
                self.meaning = blend.meaning
            if history:
                self._in_history = _best_in("history", found)
            if circle:
                found = _best_in("remembered", found)
                wanted = to_borrow(demand, found)
                said = yield from borrow(self._session, circle, wanted, borrows_from)
                self._elsewhere = Matches(found, {each.span: each for each in said})
        except Exception as error:
            log_failure(_log, "A search failed, so the turn pages nothing in.", error)


def _best_in(scope: SpanScope, ranked: Sequence[RankedPassage]) -> list[RankedPassage]:
    return [match for match in ranked if match.span.scope == scope][:_TURN_PASSAGES]


def _run(search: ScopeSearch, query: str, limit: int, per_page: int) -> Op[list[RankedPassage]]:
    return run_locked(search.lock, search.backlog, partial(search.run, query, limit, per_page))
