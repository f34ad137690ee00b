"""Searching, during a turn, the memory scopes that are too large to weigh whole."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial

from clawvm.core.draft import DetourError
from clawvm.core.failures import log_failure
from clawvm.core.pages import ScopeKind
from clawvm.engine.index_work import run_locked
from clawvm.formats.plain import valid_text
from clawvm.search.index import RankedPassage
from clawvm.store.effects import Op
from clawvm.tools.scope_search import ScopeSearch, memory_search
from clawvm.turn.pages import Pages

_log = logging.getLogger("clawvm")

_PAGES_PER_SCOPE = 32


class MemorySearch:
    """One turn's search for memory pages. It runs between two runs of the decision."""

    def __init__(self) -> None:
        self._asked: object = None
        self._found: list[RankedPassage] = []

    def find(self, pages: Pages, scopes: Sequence[ScopeKind], query: str) -> list[RankedPassage]:
        """Returns the best pages of each scope, or raises `DetourError` to search for them."""
        # A write meanwhile needs no second search: its page is now among the newest.
        if (asked := (query, scopes)) != self._asked:
            searches = [memory_search(pages, scope) for scope in scopes]
            raise DetourError(partial(self._search, asked, searches, valid_text(query)))
        return self._found

    def _search(self, asked: object, searches: Sequence[ScopeSearch], query: str) -> Op[None]:
        self._asked, self._found = asked, []
        try:
            for each in searches:
                run = partial(each.run, query, _PAGES_PER_SCOPE, 1)
                self._found += yield from run_locked(each.lock, each.backlog, run)
        except Exception as error:
            log_failure(_log, "A search failed, so the turn weighs only the newest pages.", error)
