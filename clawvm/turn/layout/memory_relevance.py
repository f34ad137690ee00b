"""Gathers the memory pages that a turn weighs, and scores them against the user's request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from clawvm.core.memory import RECENT_PAGES
from clawvm.core.pages import ScopeKind
from clawvm.search.index import RankedPassage
from clawvm.text.words import stems
from clawvm.turn.layout.demand import request_words
from clawvm.turn.layout.memory_renderings import MemoryPage, memory_pages, recent_pages
from clawvm.turn.pages import Pages

FindPages = Callable[[Pages, Sequence[ScopeKind], str], Sequence[RankedPassage]]
"""Gives the best pages of these scopes for a query. It may end the decision to search for them."""

_ASK_CHARS = 4_000
_TELLING_SHARE = 0.5
# In a large scope, some pages share a word or two with any request.
_MOST_WEAK_MATCHES = 5


class Weighed(NamedTuple):
    page: MemoryPage
    age: int
    """How many pages of its scope are newer, up to `RECENT_PAGES`."""
    relevance: float
    """About 1 for each word of the request that no other page holds."""


def weigh_pages(pages: Pages, find: FindPages | None, *, fills_room: bool) -> list[Weighed]:
    """Weigh each scope's newest pages and, given `find`, the older ones that a search finds.

    Few weak matches are kept, unless the caller `fills_room` that would go to the newest pages.
    """
    ask = pages.transcript.ask
    asked = stems(pages.message(ask).view.text[:_ASK_CHARS]) if ask else frozenset()
    large = [scope for scope, each in pages.memory.items() if len(each.table.rows) > RECENT_PAGES]
    found = find(pages, large, request_words(pages)) if find and large and asked else ()
    # The search matches more than stems do, such as a word without its accents.
    shares = ((m.span.name, max(m.share, _TELLING_SHARE if m.close else 0)) for m in found)
    telling = {name: share for name, share in shares if share >= _TELLING_SHARE}
    aged = [
        (page, age)
        for scope, contents in pages.memory.items()
        for age, page in enumerate(recent_pages(scope, contents))
    ]
    if found:
        recent = {page.name for page, _ in aged}
        older = [
            match
            for rank, match in enumerate(found)
            if match.span.name not in recent
            and (fills_room or rank < _MOST_WEAK_MATCHES or match.span.name in telling)
        ]
        aged += [(page, RECENT_PAGES) for scope in large for page in _pages(pages, scope, older)]
    aged = [(page, age) for page, age in aged if not page.is_drawn or pages.sees("user", page.id)]

    shared = [asked & page.stems for page, _ in aged]
    spread = Counter(chain.from_iterable(shared))
    weighed = []
    for (page, age), common in zip(aged, shared, strict=True):
        # A word that most pages hold tells them apart least.
        relevance = sum(1 / spread[stem] for stem in sorted(common))
        if page.name in telling:
            relevance = max(relevance, telling[page.name] / len(telling))
        weighed.append(Weighed(page, age, relevance))
    return weighed


def _pages(pages: Pages, scope: ScopeKind, matches: Sequence[RankedPassage]) -> list[MemoryPage]:
    """Read the matches' pages as they are now, which may not be as the index had them."""
    contents = pages.memory[scope]
    ids = [match.span.page for match in matches if match.span.scope == scope]
    ids = [id_ for id_ in ids if contents.table.live(id_) and id_ not in contents.table.pinned]
    return memory_pages(scope, contents, ids)
