"""Templates: our own wording around spans, so that erasing a page erases what quotes it too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from clawvm.core.pages import ERASED, message_id, message_number
from clawvm.core.spans import Span, split_name, split_remembered
from clawvm.text.labels import Safe, escape_at, escapes_in, join


class Quote(NamedTuple):
    """A span as a template stores it. The fields are the stored list, so they cannot change."""

    name: str
    revision: str
    start: int
    end: int
    escapes: Sequence[int] = ()
    """Where the quoted text reads as a label, so that it is always filled the same way.
    Format 1 stored none."""

    @classmethod
    def of(cls, span: Span, text: str) -> Quote:
        """Quotes a span, given the whole text of its page."""
        return cls(span.name, span.revision, span.start, span.end, escapes_in(span.cut(text)))

    @property
    def span(self) -> Span:
        if message_number(self.name):
            return Span("history", self.name, self.revision, self.start, self.end)
        if elsewhere := split_remembered(self.name):
            page, session = message_id(elsewhere[0]), elsewhere[1]
            return Span("remembered", page, self.revision, self.start, self.end, session)
        return Span(*split_name(self.name), self.revision, self.start, self.end)

    def from_text(self, text: str) -> Safe:
        """Returns the quoted characters, escaped, given the whole text of their page."""
        return escape_at(text[self.start : self.end], self.escapes)


# A quote that was read back from Redis is a JSON list.
Template = Sequence[Safe | Quote | list[Any]]


def quotes_in(template: Template) -> list[Quote]:
    return [Quote(*piece) for piece in template if not isinstance(piece, str)]


def fill(template: Template, text_of: Callable[[Span], str | None]) -> Safe:
    """Spells a template out. `text_of` gives the whole text of a span's page, or None if erased."""
    pieces = []
    for piece in template:
        if isinstance(piece, str):
            pieces.append(piece)
        else:
            quote = Quote(*piece)
            text = text_of(quote.span)
            pieces.append(Safe(ERASED) if text is None else quote.from_text(text))
    return join(pieces)
