"""Searching a session's history and memory, for the spans that a decision then reads."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.core.spans import Span
from clawvm.formats.plain import valid_text
from clawvm.search.index import RankedPassage
from clawvm.store.effects import Blocking, Op
from clawvm.tools.needs import for_search
from clawvm.tools.recall import MAX_QUERY_CHARS
from clawvm.tools.scope_search import ScopeSearch, scope_searches

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps


def search(
    session: SessionOps, query: str, limit: int, *, as_served: bool = False
) -> Op[list[Span]]:
    """Returns the best passage of each of the best pages, in order.

    A page may be erased or hidden before the caller's decision runs: see `recall.read_spans`.
    """
    query = valid_text(query[:MAX_QUERY_CHARS])
    matches: list[RankedPassage] = []
    decide = session.decide_as_served if as_served else session.decide
    for each in (yield from decide(scope_searches, partial(for_search, session.settings))):
        is_small = weigh(each.backlog, LARGE_BYTES) <= LARGE_BYTES
        # Waiting for another thread's indexing is as slow as doing it.
        if is_small and each.lock.acquire(blocking=False):
            try:
                matches += each.run(query, limit)
            finally:
                each.lock.release()
        else:
            matches += yield Blocking(partial(_run_when_free, each, query, limit))
    return [match.span for match in sorted(matches, key=lambda match: -match.score)[:limit]]


def _run_when_free(search: ScopeSearch, query: str, limit: int) -> list[RankedPassage]:
    with search.lock:
        return search.run(query, limit)
