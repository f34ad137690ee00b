"""Finds what the model has yet to answer, and words it as a search of what is paged out."""

from __future__ import annotations

import re
from itertools import islice
from typing import Literal, NamedTuple

from clawvm.formats.base import View
from clawvm.harnesses import preamble_of
from clawvm.notes.extract.page import says_it_failed
from clawvm.text.key_lines import FAILURE
from clawvm.turn.instructions import users_words
from clawvm.turn.pages import Pages

_QUERY_CHARS = 2_000
_SCANNED_CHARS = 20_000
_FAILURE_LINES = 3
_FAILURE_LINE_CHARS = 300
# A question mark that is not code's or a URL's, or an opening that asks without one.
_ASKS = re.compile(
    r"\?(?![\w.=])|[\uff1f\u061f]|\A\W*(what|which|who|when|where|why|how|(remind|tell) me)\b", re.I
)

DemandKind = Literal["question", "statement", "failure"]


class Demand(NamedTuple):
    """A request of the user's, or a failed result, that no reply follows."""

    page: int
    query: str
    kind: DemandKind


def find_demand(pages: Pages) -> Demand | None:
    """Return the user's unanswered request, or else the latest unanswered failure."""
    transcript, results = pages.transcript, []
    for page in reversed(transcript.visible):
        row = transcript.row(page)
        if row.role == "assistant":
            break
        if page == transcript.ask:
            words = request_words(pages)
            return Demand(page, words, "question" if _ASKS.search(words) else "statement")
        if row.role == "tool" and not row.quotes:
            results.append(page)
    pages.prefetch(results)
    for page in results:
        if is_failure(view := pages.message(page).view):
            return Demand(page, _failure_lines(view.text), "failure")
    return None


def request_words(pages: Pages) -> str:
    """Word the user's latest request as a query."""
    return _both_ends(users_words(pages.format, pages.message(pages.transcript.ask)), _QUERY_CHARS)


def is_failure(view: View) -> bool:
    """Tell whether a message is the result of a call that failed."""
    return view.role == "tool" and (view.failed or says_it_failed(view.text))


def _failure_lines(text: str) -> str:
    """Return the first lines that name a failure, or else the result's opening."""
    output = text[preamble_of(text)[0] :]
    lines = [line for line in _both_ends(output, _SCANNED_CHARS).split("\n") if line.strip()]
    telling = list(islice(filter(FAILURE.search, lines), _FAILURE_LINES))
    return "\n".join(line[:_FAILURE_LINE_CHARS] for line in telling or lines[:_FAILURE_LINES])


def _both_ends(text: str, chars: int) -> str:
    """Shorten a text to its ends, as what is asked stands before or after what was pasted."""
    return text if len(text) <= chars else f"{text[: chars // 2]}\n{text[-chars // 2 :]}"
