"""What a search method provides."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from clawvm.core.spans import Span, SpanScope


class Document(NamedTuple):
    """One page's text, as an index is given it."""

    scope: SpanScope
    page: str
    revision: str
    text: str | None
    """None takes the page out."""


class RankedPassage(NamedTuple):
    score: float
    """Higher is better. Scores from the indexes of different scopes are compared."""
    span: Span


class Index(Protocol):
    """One scope's pages, ready to be searched. Its caller lets one thread use it at a time."""

    def update(self, documents: Iterable[Document]) -> None:
        """Puts each document in place of what it had for that page. The newest comes last."""

    def search(self, query: str, limit: int, weight: Callable[[str], float]) -> list[RankedPassage]:
        """Returns the best passage of each of the best pages, in order.

        A score is multiplied by its page's `weight`, and a page that weighs 0 is left out.
        """
