"""Quotes the messages of a user's other sessions for `memory_read`, from copies of them."""

from __future__ import annotations

import sys

from clawvm.core.pages import message_id, message_number
from clawvm.core.spans import Span
from clawvm.text.labels import escapes_in
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Quote

_NEIGHBOURS = 2


def spans_around(session: str, page: int) -> list[Span]:
    """List a whole message of a session, and then its neighbours, the nearest first."""
    steps = (side * step for step in range(1, _NEIGHBOURS + 1) for side in (1, -1))
    numbers = [page, *(page + step for step in steps if page + step > 0)]
    return [Span("remembered", message_id(n), "", 0, sys.maxsize, session) for n in numbers]


def quote_of(pages: Pages, span: Span, text: str) -> Quote:
    """Quote a span, given its page's text. Another session's is copied into `pages.copies`."""
    if span.scope != "remembered":
        return Quote.of(span, text)
    prefix = refs.copied_from(span.session, message_number(span.page) or 0)
    # With the log's position, a later session of the same id cannot fill an erased quote.
    ref = f"{prefix}read.{pages.draft.table.seq}.{span.start}-{span.end}"
    copy = pages.copies[ref] = span.cut(text)
    return Quote(span.name, ref, 0, len(copy), escapes_in(copy))
