"""What `recall` returns, and reading the spans that a search found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clawvm.core.spans import Span
from clawvm.turn.pages import Pages

MAX_QUERY_CHARS = 10_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """A page that a search found."""

    page_id: str
    scope: Literal["history", "session", "user", "shared"]
    text: str
    """The passage that matched; all of a short page."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Recall:
    """The result of a search. A failure never looks like an empty result."""

    status: Literal["ok", "no_match", "denied", "error"]
    """Only `no_match` means that there is nothing to find."""
    hits: tuple[Hit, ...] = ()
    reason: str | None = None
    """Why it was denied, or what failed."""


def read_spans(pages: Pages, spans: Sequence[Span]) -> list[tuple[Span, str]]:
    """Returns each span with its page's whole text, unless it was erased or hidden meanwhile."""
    visible = pages.transcript.visible
    spans = [span for span in spans if span.message is None or span.message in visible]
    pages.prefetch_spans(spans)
    return [(span, text) for span in spans if (text := pages.text_of(span)) is not None]


def recalled(pages: Pages, spans: Sequence[Span]) -> Recall:
    """Turns the spans that a search found into its result."""
    hits = tuple(
        Hit(page_id=span.page, scope=span.scope, text=span.cut(text))
        for span, text in read_spans(pages, spans)
    )
    return Recall(status="ok" if hits else "no_match", hits=hits)
