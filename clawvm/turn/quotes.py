"""Text that refers to a page instead of copying it, so that erasing the page erases it too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from clawvm.core.pages import ERASED, ScopeKind
from clawvm.text.labels import Safe, escape_at, escapes_in, join


class Quote(NamedTuple):
    page: str
    revision: str
    """Which text of a memory page; empty for a transcript page, which never changes."""
    start: int
    end: int
    escapes: Sequence[int]
    """Where the quoted text reads as a label. Stored, so that it is always filled the same way."""

    @classmethod
    def of(cls, page: str, revision: str, text: str, start: int, end: int) -> Quote:
        """Quotes part of `text`, which is the page's."""
        return cls(page, revision, start, end, escapes_in(text[start:end]))

    def from_text(self, text: str) -> Safe:
        return escape_at(text[self.start : self.end], self.escapes)


# As stored, a quote is a JSON list.
Template = Sequence[Safe | Quote | list[Any]]


def split_name(name: str) -> tuple[ScopeKind, str]:
    """A memory page is named `scope:id`."""
    scope, _, page = name.partition(":")
    return cast(ScopeKind, scope), page


def quotes_in(template: Template) -> list[Quote]:
    return [_quote(piece) for piece in template if not isinstance(piece, str)]


def fill(template: Template, source: Callable[[Quote], str | None]) -> Safe:
    pieces = []
    for piece in template:
        if isinstance(piece, str):
            pieces.append(piece)
        else:
            quote = _quote(piece)
            text = source(quote)
            pieces.append(Safe(ERASED) if text is None else quote.from_text(text))
    return join(pieces)


def _quote(stored: Sequence[Any]) -> Quote:
    """A quote that was stored in format 1 has no escapes."""
    return Quote._make((*stored, ())[: len(Quote._fields)])
