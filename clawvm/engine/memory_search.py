"""Searching, during a turn, the memory scopes that are too large to weigh whole."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from clawvm.core.draft import DetourError
from clawvm.core.failures import log_failure
from clawvm.core.pages import ScopeKind
from clawvm.engine.index_work import run_locked
from clawvm.engine.meaning.blend import Blend
from clawvm.engine.remembered import Circle, circle_of
from clawvm.formats.plain import valid_text
from clawvm.search.index import Meaning, RankedPassage
from clawvm.store.effects import Op
from clawvm.tools.scope_search import ScopeSearch, memory_search
from clawvm.turn.pages import Pages

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

_log = logging.getLogger("clawvm")

_PAGES_PER_SCOPE = 32


class MemorySearch:
    """One turn's search for memory pages. It runs between two runs of the decision."""

    def __init__(self, session: SessionOps) -> None:
        self._session = session
        self.meaning: Meaning = "off"
        self._asked: object = None
        self._found: list[RankedPassage] = []

    def find(self, pages: Pages, scopes: Sequence[ScopeKind], query: str) -> list[RankedPassage]:
        """Returns the best pages of each scope, or raises `DetourError` to search for them."""
        # A write meanwhile needs no second search: its page is now among the newest.
        if (asked := (query, scopes)) != self._asked:
            searches = [memory_search(pages, scope) for scope in scopes]
            circle, query = circle_of(pages), valid_text(query)
            raise DetourError(partial(self._search, asked, scopes, circle, searches, query))
        return self._found

    def _search(
        self,
        asked: object,
        scopes: Sequence[ScopeKind],
        circle: Circle | None,
        searches: Sequence[ScopeSearch],
        query: str,
    ) -> Op[None]:
        self._asked, self._found = asked, []
        try:
            blend = Blend(self._session, query)
            for each in searches:
                run = partial(each.run, query, _PAGES_PER_SCOPE, 1)
                self._found += yield from run_locked(each.lock, each.backlog, run)
            self._found.sort(key=lambda match: -match.score)
            fused = yield from blend.add(self._found, scopes, circle)
            self._found, self.meaning = fused[: _PAGES_PER_SCOPE * len(scopes)], blend.meaning
        except Exception as error:
            log_failure(_log, "A search failed, so the turn weighs only the newest pages.", error)
