"""Recognising a harness that sends only the latest part of its history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from clawvm.formats.messages import Message
from clawvm.turn.pages import Pages

_MOST_PLACES = 8
# An overlap that stops short of the stored end could be chance, so it takes more messages.
_LEAST_OVERLAP, _LEAST_BEFORE_AN_EDIT = 2, 6


class Slide(NamedTuple):
    """The input's messages from `resumes` on are the branch's from `at` on."""

    head: int
    """How many opening messages the harness keeps, such as the task."""
    resumes: int
    at: int


def possible_slides(
    pages: Pages, body: Sequence[Message], branch: Sequence[int], common: int
) -> Iterator[Slide]:
    """Where the input may pick the branch up again, given that its first `common` are in place."""
    stored, row = pages.fingerprints(branch), pages.transcript.row
    opening = len(list(takewhile(lambda page: row(page).role != "assistant", branch[:common])))
    for head in dict.fromkeys((opening, 0)):
        # Trimming by tokens or items can cut the first message short.
        for resumes in range(head, min(head + 2, len(body) - 1)):
            pair = [message.fingerprint for message in body[resumes : resumes + 2]]
            first = max(resumes + 1, len(branch) - 2 * len(body))
            places = (at for at in range(first, len(branch)) if stored[at : at + 2] == pair)
            for at in islice(places, _MOST_PLACES):
                if resumes == head or _is_part_of(body[head], pages.message(branch[at - 1])):
                    yield Slide(head, resumes, at)


def is_convincing(pages: Pages, overlap: Sequence[int], cut_off: int) -> bool:
    """Whether these pages, which the input repeats, show that it is the same conversation."""
    least = max(_LEAST_BEFORE_AN_EDIT, cut_off) if cut_off else _LEAST_OVERLAP
    row = pages.transcript.row
    return len(overlap) >= least and any(row(page).role == "assistant" for page in overlap)


def _is_part_of(part: Message, whole: Message) -> bool:
    given, stored = part.view, whole.view
    return (
        given.role == stored.role
        and given.text in stored.text
        and set(given.calls) <= set(stored.calls)
    )
