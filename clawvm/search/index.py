"""What a search method provides."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, Protocol

from clawvm.core.spans import Span, SpanScope

_PASSAGE_CHARS = 600
_OVERLAP_CHARS = 80

Meaning = Literal["off", "used", "partial", "failed"]
"""Whether a search went by meaning too. It is `partial` while some pages have no vectors."""


class Document(NamedTuple):
    """One page's text, as an index is given it."""

    scope: SpanScope
    page: str
    revision: str
    text: str | None
    """None takes the page out."""
    title: str = ""
    """What every passage of it is about, such as a result's call. It is searched too."""
    session: str = ""
    """The session that it is a message of, if its scope is `remembered`."""
    at: float = 0
    """When that session's last message was stored. Of equal matches, the newer comes first."""

    @property
    def key(self) -> str:
        """What tells it from the other pages of its index."""
        return f"{self.page}@{self.session}" if self.session else self.page


class RankedPassage(NamedTuple):
    score: float
    """Higher is better. Scores from the indexes of different scopes are compared."""
    span: Span
    title: str = ""
    """Its document's."""
    words: int = 0
    """How many of the query's words it holds, but for those that most passages do."""
    share: float = 0
    """How much of the query it accounts for, from 0 to 1. Rare words count for more."""
    close: bool = False
    """It is near enough to the query in meaning to count whatever its words."""


class Index(Protocol):
    """One scope's pages, ready to be searched. Its caller lets one thread use it at a time."""

    def update(self, documents: Iterable[Document]) -> None:
        """Puts each document in place of what it had for that page. The newest comes last."""

    def search(
        self, query: str, limit: int, weight: Callable[[str], float], per_page: int = 1
    ) -> list[RankedPassage]:
        """Returns the best passages in order, at most `per_page` of any page.

        A score is multiplied by its page's `weight`, and a page that weighs 0 is left out.
        """


def split(text: str | None) -> Iterator[tuple[int, int]]:
    """Split a text at line ends where it can. Elsewhere passages overlap, to split no word."""
    if text is None:
        return
    start = 0
    while len(text) - start > _PASSAGE_CHARS:
        limit = start + _PASSAGE_CHARS
        line_end = text.rfind("\n", limit - _PASSAGE_CHARS // 2, limit) + 1
        yield start, line_end or limit
        start = line_end or limit - _OVERLAP_CHARS
    yield start, len(text)
