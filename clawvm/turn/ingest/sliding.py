"""Recognises a harness that sends only the latest part of its history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from clawvm.formats.messages import Message
from clawvm.turn.ingest.erased_copies import is_page
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots

_MOST_PLACES = 8
_SURE_OVERLAP = 8
_LEAST_CHARS = 30


class Slide(NamedTuple):
    """A place where a sliding window picks up the stored branch.

    The input's messages from `resumes` on are the branch's from `at` on.
    """

    head: int
    """How many opening messages the harness keeps, such as the task."""
    resumes: int
    at: int


def possible_slides(
    pages: Pages, body: Sequence[Message], branch: Sequence[int], common: int
) -> Iterator[Slide]:
    """Yield where the input may pick the branch up again, after its first `common` messages."""
    row = pages.transcript.row
    opening = len(list(takewhile(lambda page: row(page).role != "assistant", branch[:common])))
    for head in dict.fromkeys((opening, 0)):
        # Trimming by tokens or items can cut the first message short.
        for resumes in range(head, min(head + 2, len(body) - 1)):
            one, two = body[resumes : resumes + 2]
            places = (
                at
                for at in range(max(resumes + 1, len(branch) - 2 * len(body)), len(branch) - 1)
                if is_page(pages, branch[at], one) and is_page(pages, branch[at + 1], two)
            )
            for at in islice(places, _MOST_PLACES):
                if resumes == head or _is_part_of(body[head], pages.message(branch[at - 1])):
                    yield Slide(head, resumes, at)


def is_convincing(
    pages: Pages, system: Sequence[Message], overlap: Sequence[int], *, grows: bool
) -> bool:
    """Tell whether these pages, which the input repeats, show that it is the same conversation."""
    transcript = pages.transcript
    rows = list(map(transcript.row, overlap))
    if not any(row.role == "assistant" for row in rows):
        return False
    # A harness need not keep the reminders that it added to the last request.
    left_out = map(transcript.row, transcript.branch.after(overlap[-1]))
    cut_off = sum(row.role != "system" and not row.aside for row in left_out)
    if len(rows) >= _SURE_OVERLAP or any(row.answers is not None for row in rows):
        return cut_off <= len(rows)
    # Two people can trade the same few words with a model, so everything else must agree.
    pages.prefetch(overlap)
    said = sum(len(pages.message(page).view.text) for page in overlap)
    telling = said >= _LEAST_CHARS or len(rows) > _SURE_OVERLAP // 2
    opened_another = pages.fingerprints(overlap[:1])[0] in pages.fingerprints(transcript.openings)
    known = {message.fingerprint for message in Slots(pages).system()}
    known.update(filter(None, pages.fingerprints(transcript.pinned)))
    same_system = all(message.fingerprint in known for message in system)
    return grows and cut_off <= 1 and telling and same_system and not opened_another


def _is_part_of(part: Message, whole: Message) -> bool:
    given, stored = part.view, whole.view
    return (
        given.role == stored.role
        and given.text in stored.text
        and set(given.calls) <= set(stored.calls)
    )
