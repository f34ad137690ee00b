"""The entry point of the package: from pages' extracts to the paragraphs of their notes."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping

from clawvm.core.layout import Footprint, total
from clawvm.notes.extract.page import Extract
from clawvm.notes.select.mentions import MentionSelector, Surroundings
from clawvm.notes.select.text import select_text
from clawvm.notes.select.weights import tokens_for_names
from clawvm.notes.selection import PageSelection
from clawvm.notes.write.paragraphs import Paragraph, paragraphs

_MOST_BYTES_PER_TOKEN = 8


def compose_notes(
    extracts: Mapping[int, Extract],
    resident: Container[int],
    surroundings: Surroundings,
    room: Footprint,
    measure: Callable[[int, Paragraph], Footprint],
) -> dict[int, list[Paragraph]]:
    """Selects and writes what the notes show of each page, within `room`.

    `extracts` are by page number. The request holds the `resident` pages whole, so nothing in them
    is repeated. `measure` says exactly what one of a page's paragraphs takes.
    """
    pages = [
        PageSelection(number, extracts[number], age, number in resident)
        for age, number in enumerate(sorted(extracts, reverse=True))
    ]
    tokens = min(room.tokens, room.size // _MOST_BYTES_PER_TOKEN)
    mentions = MentionSelector(pages, surroundings)
    spent = select_text(pages, tokens - mentions.most_tokens(tokens_for_names(tokens)))
    mentions.select(tokens - spent)

    # The selection went by estimates. If they were low, the least likely names make up for it,
    # and failing that the oldest pages.
    changed = [page for page in pages if page.has_text or page.names]
    expendable = sorted(changed, key=lambda page: page.extract.kind != "user")
    written: dict[int, list[Paragraph]] = {}
    loads: dict[int, Footprint] = {}
    while True:
        for page in changed:
            written[page.number] = list(paragraphs(page))
            loads[page.number] = total(measure(page.number, each) for each in written[page.number])
        over = total(loads.values()).minus(room)
        if max(over.tokens, over.size) <= 0 or not expendable:
            return written
        if not (changed := mentions.take_back(over.tokens)):
            changed = [page := expendable.pop()]
            page.gist, page.passages, page.names = None, [], []
