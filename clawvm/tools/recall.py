"""What `recall` returns, and reading the spans that a search found."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from clawvm.core.pages import Role
from clawvm.core.spans import Span, SpanScope
from clawvm.formats.base import Json, View
from clawvm.formats.plain import valid_text
from clawvm.search.index import Meaning
from clawvm.turn.pages import Pages
from clawvm.turn.said import Said, day_of

MAX_QUERY_CHARS = 10_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """A page that a search found."""

    page_id: str
    scope: SpanScope
    """`history` for this session's message, `remembered` for another's, or a memory scope."""
    text: str
    """The passage that matched; all of a short page."""
    speaker: str | None = None
    """A message's `name`, or else its role. This and the next two are None for a memory page."""
    date: datetime.date | None = None
    """The day on which it was stored, in UTC."""
    session: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Recall:
    """The result of a search. A failure never looks like an empty result."""

    status: Literal["ok", "no_match", "denied", "error"]
    """Only `no_match` means that there is nothing to find."""
    hits: tuple[Hit, ...] = ()
    reason: str | None = None
    """Why it was denied, or what failed."""
    meaning: Meaning = "off"
    """Whether it also searched by meaning. If `partial` or `failed`, words still answered."""


def read_spans(pages: Pages, spans: Sequence[Span]) -> list[tuple[Span, str]]:
    """Returns each span with its page's whole text, unless it was erased or hidden meanwhile."""
    visible = pages.transcript.visible
    spans = [span for span in spans if span.scope != "remembered"]
    spans = [span for span in spans if span.message is None or span.message in visible]
    pages.prefetch_spans(spans)
    return [(span, text) for span in spans if (text := pages.text_of(span)) is not None]


def recalled(pages: Pages, spans: Sequence[Span], said: Sequence[Said] = ()) -> Recall:
    """Turns the spans that a search found into its result. `said` is those of other sessions."""
    found = {span: _hit(pages, span, text) for span, text in read_spans(pages, spans)}
    for each in said:
        found[each.span] = Hit(
            page_id=each.span.page,
            scope="remembered",
            text=each.span.cut(each.text),
            speaker=each.speaker,
            date=each.date,
            session=each.span.session,
        )
    hits = tuple(found[span] for span in spans if span in found)
    return Recall(status="ok" if hits else "no_match", hits=hits)


def speaker_of(view: View, original: Json) -> str:
    """Returns the name that a message gives its speaker, or else its role."""
    name = original.get("name") if view.role != "tool" and "role" in original else None
    return valid_text(name) if name and isinstance(name, str) else view.role


def _hit(pages: Pages, span: Span, text: str) -> Hit:
    if span.message is None:
        return Hit(page_id=span.page, scope=span.scope, text=span.cut(text))
    message = pages.message(span.message)
    return Hit(
        page_id=span.page,
        scope=span.scope,
        text=span.cut(text),
        speaker=speaker_of(message.view, message.original),
        date=day_of(pages.stored.time_of(span.message)),
        session=pages.settings.session,
    )
