"""What `recall` returns, and reading the spans that a search found."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clawvm.core.spans import Span, SpanScope
from clawvm.formats.base import Json, View
from clawvm.formats.plain import valid_text
from clawvm.search.index import Meaning
from clawvm.tools.exchanges import MOST_CHARS, beside, exchanges
from clawvm.turn.pages import Pages
from clawvm.turn.said import Said

MAX_QUERY_CHARS = 10_000
_LARGEST_NEIGHBOUR = 4_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """A page that a search found."""

    page_id: str
    scope: SpanScope
    """"history", "remembered" for another session, or a memory scope."""
    text: str
    """The passage that matched."""
    speaker: str | None = None
    """A message's `name`, or else its role."""
    date: datetime.date | None = None
    """The day that a message was stored, in UTC."""
    session: str | None = None
    neighbours: tuple[str, ...] = ()
    """The adjacent messages that `text` also holds."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Recall:
    """The result of a search."""

    status: Literal["ok", "no_match", "denied", "error"]
    """"ok", "no_match", "denied" or "error". Only "no_match" means that nothing is there."""
    hits: tuple[Hit, ...] = ()
    reason: str | None = None
    """Why it was denied, or what failed."""
    meaning: Meaning = "off"
    """Whether it searched by meaning. If "partial" or "failed", words still matched."""


def read_spans(pages: Pages, spans: Sequence[Span]) -> list[tuple[Span, str]]:
    """Returns each span with its page's whole text, unless it was erased or hidden meanwhile."""
    visible = pages.transcript.visible
    spans = [span for span in spans if span.scope != "remembered"]
    spans = [span for span in spans if span.message is None or span.message in visible]
    pages.prefetch_spans(spans)
    return [(span, text) for span in spans if (text := pages.text_of(span)) is not None]


def own_neighbours(pages: Pages, spans: Sequence[Span]) -> list[Span]:
    """Lists the session's messages beside these spans, but for those too large to be shown."""
    rows = pages.stored.rows
    return [
        span
        for span in beside(span for span in spans if span.message)
        if (page := span.message or 0) in pages.stored.visible
        and page not in pages.stored.erased
        and (page not in rows or rows[page].load.size <= _LARGEST_NEIGHBOUR)
    ]


def recalled(
    pages: Pages, query: str, limit: int, spans: Sequence[Span], said: Sequence[Said] = ()
) -> Recall:
    """Turns the spans that a search found into its result.

    `said` is what was read of other sessions: their spans, and the messages beside those.
    """
    texts = dict(read_spans(pages, [*spans, *own_neighbours(pages, spans)]))
    messages = {each.span: each for each in said}
    messages |= {span: _own(pages, span, text) for span, text in texts.items() if span.message}
    whole = {span.at(0, MOST_CHARS): each for span, each in messages.items()}
    around = exchanges(query, [messages[s] for s in spans if s in messages], whole, limit)
    hits = tuple(
        _hit(pages, messages[span], around[span])
        if span in messages
        else Hit(page_id=span.page, scope=span.scope, text=span.cut(texts[span]))
        for span in spans
        if span in messages or span in texts
    )
    return Recall(status="ok" if hits else "no_match", hits=hits)


def speaker_of(view: View, original: Json) -> str:
    """Returns the name that a message gives its speaker, or else its role."""
    name = original.get("name") if view.role != "tool" and "role" in original else None
    return valid_text(name) if name and isinstance(name, str) else view.role


def _own(pages: Pages, span: Span, text: str) -> Said:
    page = span.message or 0
    message = pages.message(page)
    speaker = speaker_of(message.view, message.original)
    return Said(span, text, speaker, pages.stored.time_of(page), message.view)


def _hit(pages: Pages, said: Said, exchange: Sequence[Said]) -> Hit:
    span, lines = said.span, (f"{each.who}: {each.span.cut(each.text)}" for each in exchange)
    return Hit(
        page_id=span.page,
        scope=span.scope,
        text="\n".join(lines) if len(exchange) > 1 else span.cut(said.text),
        speaker=said.speaker,
        date=said.date,
        session=span.session or pages.settings.session,
        neighbours=tuple(each.span.page for each in exchange if each is not said),
    )
