"""Chooses the messages beside a hit that help to understand it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from clawvm.core.pages import message_id, message_number
from clawvm.core.spans import Span
from clawvm.text.words import stems
from clawvm.turn.said import Said

MOST_CHARS = 600
"""Of a neighbour, which is shown whole or not at all."""
# About 90 tokens in most languages.
_BYTES_PER_HIT = 360
_QUESTION_MARKS = "?\uff1f\u061f"
_LAST_CHARS = 100


def beside(spans: Iterable[Span]) -> list[Span]:
    """List the messages before and after these. They may not exist."""
    return list(dict.fromkeys(each for span in spans for each in _beside(span)))


def exchanges(
    query: str, hits: Sequence[Said], others: Mapping[Span, Said], limit: int
) -> dict[Span, list[Said]]:
    """Give each hit in order with its neighbours, the best hits first, while there is room.

    A neighbour helps if it answers the hit's question, or holds a word of the query and is no hit.
    """
    asked, shown = stems(query), {(each.span.session, each.span.page) for each in hits}
    room = _BYTES_PER_HIT * limit - sum(_size(each.span.cut(each.text)) for each in hits)
    found = {}
    for hit in hits:
        found[hit.span] = exchange = [hit]
        for span in _beside(hit.span) if _is_speech(hit) else ():
            other, is_later = others.get(span), _number(span) > _number(hit.span)
            if not other or not _is_speech(other) or (span.session, span.page) in shown:
                continue
            touches = hit.span.end == len(hit.text) if is_later else not hit.span.start
            answers = is_later and any(m in hit.text[-_LAST_CHARS:] for m in _QUESTION_MARKS)
            fits = len(other.text) <= MOST_CHARS and _size(other.text) <= room
            if touches and fits and (answers or asked & stems(other.text)):
                exchange.insert(len(exchange) * is_later, other)
                shown.add((span.session, span.page))
                room -= _size(other.text)
    return found


def _beside(span: Span) -> Iterator[Span]:
    if span.scope in ("history", "remembered"):
        for page in filter(None, (_number(span) + 1, _number(span) - 1)):
            yield Span(span.scope, message_id(page), "", 0, MOST_CHARS, span.session)


def _number(span: Span) -> int:
    return message_number(span.page) or 0


def _is_speech(said: Said) -> bool:
    return said.view.role in ("user", "assistant") and not said.view.calls


def _size(text: str) -> int:
    return len(text.encode())
