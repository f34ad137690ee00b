"""Text that refers to a page instead of copying it, so that erasing the page erases it too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from clawvm.core.pages import ERASED, ScopeKind


class Quote(NamedTuple):
    page: str
    revision: str
    """Which text of a memory page; empty for a transcript page, which never changes."""
    start: int
    end: int


# As stored, a quote is a JSON list.
Template = Sequence[str | Quote | list[Any]]


def split_name(name: str) -> tuple[ScopeKind, str]:
    """A memory page is named `scope:id`."""
    scope, _, page = name.partition(":")
    return cast(ScopeKind, scope), page


def quotes_in(template: Template) -> list[Quote]:
    return [Quote(*piece) for piece in template if not isinstance(piece, str)]


def fill(template: Template, source: Callable[[Quote], str | None]) -> str:
    pieces = []
    for piece in template:
        if isinstance(piece, str):
            pieces.append(piece)
        else:
            quote = Quote(*piece)
            text = source(quote)
            pieces.append(ERASED if text is None else text[quote.start : quote.end])
    return "".join(pieces)
