"""Finds labels that others wrote in text that was wrapped, and stored, without escaping."""

from __future__ import annotations

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Part
from clawvm.core.pages import message_number
from clawvm.core.texts import decode_text
from clawvm.text.labels import call_title, labels_in
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Template, quotes_in
from clawvm.turn.render.last_request import LastRequest
from clawvm.turn.tagged import read_quoting


def layout_is_forged(pages: Pages) -> bool:
    """Tell whether the last request holds a forged label, and so has to be repacked.

    If not, it keeps its place in the cache.
    """
    turn, blocks = pages.stored.turn, pages.stored.blocks
    if not turn or turn.escaped:
        return False
    rows = [pages.stored.row(block.first) for block in blocks if block.kind in ("message", "note")]
    pages.draft.require(refs.original(row.page) for row in rows if row.quotes)
    pages.prefetch(row.page for row in rows)
    return any(_part_is_forged(pages, block, part) for block in blocks for part in block.parts)


def answer_is_forged(pages: Pages, row: MessageAdded) -> bool:
    """Tell whether this is a result of one of our tools that quotes a label unescaped."""
    if not row.quotes:
        return False
    ref, draft = refs.original(row.page), pages.draft
    if ref not in draft.texts and ref not in draft.fetched:
        # A branch can bring many back at once, and each miss starts the decision again.
        stored_pages = (p for p in pages.transcript.working_set() if p < pages.stored.next_page)
        draft.require(refs.original(p) for p in stored_pages if pages.transcript.row(p).quotes)
    stored = decode_text(draft.texts[ref]) if ref in draft.texts else draft.text(ref)
    quoting = read_quoting(stored)
    return quoting is not None and _template_is_forged(pages, quoting.template)


def _part_is_forged(pages: Pages, block: Block, part: Part) -> bool:
    if block.is_original:
        return answer_is_forged(pages, pages.stored.row(block.first))
    if block.kind in ("message", "note"):
        return bool(labels_in(pages.message(block.first).view.text))
    rendering = pages.caches.of(LastRequest).renderings.get(part.ref)
    if isinstance(rendering, str) and part.reason == "utility":
        return _excerpt_is_forged(pages, part, rendering)
    if isinstance(rendering, str):
        return _holds_second_label(rendering)
    return isinstance(rendering, list) and _template_is_forged(pages, rendering)


def _excerpt_is_forged(pages: Pages, part: Part, text: str) -> bool:
    if _holds_second_label(text):
        return True
    title = text.removeprefix(f"[{part.page} ").partition("]")[0]
    page = message_number(part.page) or 0
    return call_title(title) != title and pages.stored.row(page).role == "tool"


def _template_is_forged(pages: Pages, template: Template) -> bool:
    ours = (piece.lstrip("\n") for piece in template if isinstance(piece, str))
    return any(map(_holds_second_label, ours)) or any(
        set(labels_in(pages.fill([quote._replace(escapes=())]))).difference(quote.escapes)
        for quote in quotes_in(template)
    )


def _holds_second_label(text: str) -> bool:
    return any(offset > 1 for offset in labels_in(text))
