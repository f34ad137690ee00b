"""The entry point of the package: from pages' extracts to the paragraphs of their notes."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from clawvm.core.layout import Footprint, total
from clawvm.notes.extract.identifiers import mentions
from clawvm.notes.extract.parts import Extract
from clawvm.notes.select import weights
from clawvm.notes.select.evidence import Evidence, take_back
from clawvm.notes.select.names import MissingNames, Surroundings
from clawvm.notes.select.prose import least_tokens, most_tokens, select_prose
from clawvm.notes.selection import PageSelection
from clawvm.notes.story import STORY, Story
from clawvm.notes.write.paragraphs import Paragraph, paragraphs

_MOST_BYTES_PER_TOKEN = 8


class Room(NamedTuple):
    """What the notes may take."""

    usual: Footprint
    most: Footprint
    """For the sake of the user's own words."""


def compose_notes(
    extracts: Mapping[int, Extract],
    resident: Container[int],
    surroundings: Surroundings,
    room: Room,
    measure: Callable[[int, Paragraph], Footprint],
    story: Story | None = None,
) -> list[tuple[int, Paragraph]]:
    """Selects and writes the notes' paragraphs, each with its page: the story, then the source.

    `extracts` are by page number. The request holds the `resident` pages, so nothing in them is
    repeated. `measure` says exactly what one of a page's paragraphs takes. A `story` is written
    as page `STORY`, if the agent's prose has room for it and not for all that was said.
    """
    pages = [
        PageSelection(number, extracts[number], age, number in resident)
        for age, number in enumerate(sorted(extracts, reverse=True))
    ]
    users, replies = (
        [p for p in pages if p.extract.kind == kind and p.extract.gists and not p.resident]
        for kind in ("user", "reply")
    )
    limit = _limit(room, users)
    left = min(limit.tokens, limit.size // _MOST_BYTES_PER_TOKEN)
    names = MissingNames(pages, surroundings)
    evidence = Evidence(pages, names)
    left -= select_prose(users, max(min(left, least_tokens(users)), int(left * weights.USER_SHARE)))
    for_prose = weights.tokens_for_prose(left, evidence.value_tokens)
    for_prose = max(for_prose, left - evidence.most_tokens)
    written: dict[int, list[Paragraph]] = {}
    loads: dict[int, Footprint] = {}
    if story:
        load = measure(STORY, story.paragraph)
        if load.tokens <= for_prose < most_tokens(replies) and load.within(limit):
            written[STORY], loads[STORY] = [story.paragraph], load
            replies = [page for page in replies if not story.replaces(page)]
            left, for_prose = left - load.tokens, for_prose - load.tokens
            names.show(mentions(story.text))
    left -= select_prose(replies, for_prose)
    names.show(name for page in pages if page.gist for name in page.gist.names)
    left -= evidence.select_calls(weights.tokens_for_calls(left))
    evidence.select_rest(left)

    # The selection went by estimates. If they were low, the least worthy evidence makes up for it,
    # and failing that the oldest prose.
    expendable = [page for page in (*users, *replies) if page.gist]
    changed = [page for page in pages if page.gist or page.listed or page.has_source]
    while True:
        for page in changed:
            written[page.number] = list(paragraphs(page))
            loads[page.number] = total(measure(page.number, each) for each in written[page.number])
        over = total(loads.values()).minus(limit)
        if max(over.tokens, over.size) <= 0 or not (evidence.taken or expendable):
            ordered = sorted((each.is_source, n, each) for n in written for each in written[n])
            return [(number, each) for _, number, each in ordered]
        changed, freed = [], 0
        while evidence.taken and freed < max(1, over.tokens):
            take_back(offer := evidence.taken.pop())
            changed.append(offer.page)
            freed += max(1, offer.tokens)
        if not changed:
            changed = [page := expendable.pop()]
            page.gist = None


def _limit(room: Room, users: Sequence[PageSelection]) -> Footprint:
    """Widens the usual room if the user's words would leave little of it."""
    wanted = least_tokens(users) + room.usual.tokens * (1 - weights.USER_SHARE)
    return room.usual._replace(tokens=max(room.usual.tokens, min(int(wanted), room.most.tokens)))
