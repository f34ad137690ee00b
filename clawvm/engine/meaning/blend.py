"""Adds search by meaning to a search by words, if a model is set. Its failure is never fatal."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, get_args

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.spans import SpanScope
from clawvm.engine.remembered import Circle
from clawvm.search.fusion import fuse
from clawvm.search.index import Meaning, RankedPassage
from clawvm.store.effects import Op

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps

# Words need to offer more than are wanted, as meaning may lift any of them.
_WORD_CANDIDATES = 200


class Blend:
    """Make one before the search by words, so that the query is embedded meanwhile."""

    def __init__(self, session: SessionOps, query: str) -> None:
        self._scopes, self._search = session.scopes, None
        self.meaning: Meaning = "off"
        self.reason: str | None = None
        """Why meaning played no part, or only some."""
        if (embedder := session.context.embedder) and query.strip():
            from clawvm.engine.meaning.searching import MeaningSearch

            self._search = MeaningSearch(session.context, embedder, query)

    def candidates(self, limit: int) -> int:
        """Return how many passages to find by words, for so many in the end."""
        return max(limit, _WORD_CANDIDATES) if self._search else limit

    def add(
        self,
        by_words: list[RankedPassage],
        kinds: Collection[SpanScope],
        circle: Circle | None = None,
        messages: Mapping[int, float] | None = None,
        per_page: int = 1,
    ) -> Op[list[RankedPassage]]:
        """Return these passages and those near in meaning, best first.

        `kinds` are the pages that are wanted, and `messages` weighs some of the session's own.
        """
        if self._search:
            from clawvm.engine.meaning.embedder import EmbeddingError

            scopes = [
                scope
                for scope in self._scopes
                if scope.kind in kinds or (scope.kind == "session" and "history" in kinds)
            ]
            try:
                near = yield from self._search.run(scopes, circle, kinds, messages or {}, per_page)
            except (EmbeddingError, StoreUnavailableError) as error:
                self.meaning, self.reason = "failed", f"Searched by words alone: {error}"
            else:
                self.meaning = "used" if near.complete else "partial"
                if not near.complete:
                    self.reason = "A worker has yet to embed some pages, so only words find them."
                return fuse(by_words, near.passages, per_page)
        return sorted(by_words, key=lambda each: -each.score)


def worst(*searches: Meaning) -> Meaning:
    """Sum up how several searches went."""
    return max(searches, key=get_args(Meaning).index)
