"""Stores a note's renderings as references. Each repack words them anew, so copies would add up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from clawvm.core.layout import Block
from clawvm.core.pages import message_number
from clawvm.notes.extract.excerpts import refer, restore
from clawvm.turn.extracts import is_quotable, source_of
from clawvm.turn.pages import Pages, readable
from clawvm.turn.tagged import Excerpt, read_rendering, tagged

# Reading an excerpt back costs its whole page, which a small saving is not worth.
_LEAST_SAVED_CHARS = 200


def to_store(pages: Pages, blocks: Iterable[Block], new: Mapping[str, Any]) -> dict[str, Any]:
    """Return these renderings, with the lines that they take from their pages as references."""
    stored = {r: tagged("template", v) if isinstance(v, list) else v for r, v in new.items()}
    rows = {
        ref: row
        for ref, page in _pages_in_notes(blocks, new).items()
        if len(new[ref]) > _LEAST_SAVED_CHARS and is_quotable(row := pages.transcript.row(page))
    }
    pages.prefetch(row.page for row in rows.values())
    for ref, row in rows.items():
        excerpt = refer(new[ref], source_of(pages, row))
        if sum(len(p) for p in excerpt if isinstance(p, str)) + _LEAST_SAVED_CHARS < len(new[ref]):
            stored[ref] = tagged("excerpt", excerpt)
    return stored


def fetch(pages: Pages, blocks: Iterable[Block], refs: list[str]) -> dict[str, Any]:
    """Return the renderings as they were given to `to_store`; None for one that was erased."""
    pages.draft.require(refs)
    found: dict[str, Any] = dict.fromkeys(refs)
    excerpts = {}
    for block, part in ((b, part) for b in blocks for part in b.parts if part.ref in found):
        found[part.ref] = read_rendering(pages.draft.text(part.ref), in_note=block.kind == "digest")
        if isinstance(found[part.ref], Excerpt):
            excerpts[part.ref] = message_number(part.page) or 0
    pages.prefetch(excerpts.values())
    for ref, page in excerpts.items():
        found[ref] = restore(found[ref].pieces, readable(pages.message(page).view))
    return found


def _pages_in_notes(blocks: Iterable[Block], among: Mapping[str, Any]) -> dict[str, int]:
    """Return the page of each rendering that shows some of that page in a note."""
    parts = (part for block in blocks if block.kind == "digest" for part in block.parts)
    return {
        part.ref: page
        for part in parts
        if part.ref in among and part.reason == "utility" and (page := message_number(part.page))
    }
