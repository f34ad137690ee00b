"""One page: its original, beside its renderings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block
from clawvm.core.pages import ERASED, Resolution, message_number
from clawvm.core.spans import split_name
from clawvm.core.texts import to_json
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Report, parts_of_pages
from clawvm.memory.contents import as_text
from clawvm.notes.selection import PageSelection
from clawvm.notes.write.paragraphs import paragraphs
from clawvm.server.inspector.captions import captioned
from clawvm.server.inspector.page_lists import page_row
from clawvm.server.inspector.sessions import Opened
from clawvm.server.inspector.windows import excerpt
from clawvm.store.effects import Blocking, Op
from clawvm.text.kinds import classify
from clawvm.text.shrink import Shrinker
from clawvm.turn.extracts import answered_call, make_extract
from clawvm.turn.layout.block_maker import media_kinds
from clawvm.turn.pages import Pages, readable
from clawvm.turn.render.blocks import render
from clawvm.turn.slots import Slots

_SMALLER: tuple[Resolution, ...] = ("compressed", "structured", "pointer")
_PREVIEW_CHARS = 600
_PREVIEW_LINES = 5


def side_by_side(
    session: Opened, turn: int | None, page: str, offsets: Mapping[str, int]
) -> Op[Report]:
    """Show a page at each resolution: as sent in this turn, or in another, or as a preview.

    With no turn, it is the page as it is now. `offsets` says where each resolution's text starts.
    """
    latest = session.timeline.transcript.draft()
    then = (yield from session.timeline.at(turn)).transcript if turn else latest
    row = page_row(page, then, latest, session.memories)
    original = yield from session.read(lambda pages: _original(pages, row))
    forms: dict[Resolution, Report | None] = {"full": {"text": original, "tokens": row["tokens"]}}
    for resolution in _SMALLER:
        forms[resolution] = yield from _as_sent(session, then, page, resolution)
    if (number := message_number(page)) and not all(forms.values()):
        previews = yield from _previews(session, latest.row(number))
        forms = {resolution: form or previews.get(resolution) for resolution, form in forms.items()}
    (titled,) = yield from session.read(lambda pages: captioned(pages, latest, [row]))
    return {
        "page": titled,
        "forms": {
            resolution: form and form | excerpt(form["text"], offsets.get(resolution, 0))
            for resolution, form in forms.items()
        },
    }


def _original(pages: Pages, row: Report) -> str:
    if row["page"] == "tools":
        return "\n\n".join(map(to_json, Slots(pages).tools(row["version"]).outgoing))
    if row["page"] == "system":
        return "\n\n".join(readable(each.view) for each in Slots(pages).system(row["version"]))
    if number := message_number(row["page"]):
        view = pages.message(number).view
        return readable(view) + (f"\n[Not shown here: {media_kinds(view)}]" if view.media else "")
    kind, name = split_name(row["page"])
    content = pages.memory[kind].get(name, row["version"]) if row["version"] else None
    return ERASED if content is None else as_text(content)


def _as_sent(
    session: Opened, now: Transcript, page: str, resolution: Resolution
) -> Op[Report | None]:
    timeline, turn = session.timeline, now.turn.turn if now.turn else 0
    block = _showing(now.blocks, page, resolution)
    if not block and (turn := timeline.moves.last_sent(page, resolution)):
        block = _showing((yield from timeline.at(turn)).transcript.blocks, page, resolution)
    if not block and resolution == "pointer":
        turn, block = len(timeline.points), _showing(timeline.transcript.blocks, page, resolution)
    if not block:
        return None
    shown = [block]
    text = yield from session.read(lambda pages: readable(render(pages, shown)[0][0].view))
    return {"text": text, "turn": turn, "tokens": sum(part.tokens for part in block.parts)}


def _showing(blocks: Sequence[Block], page: str, resolution: Resolution) -> Block | None:
    """Find the block that has the page at this resolution, cut down to that page."""
    number = message_number(page) or 0
    for block in reversed(blocks):
        parts = [
            part
            for part in parts_of_pages(block)
            if part.page == page and (block.shows_pages or part.revision)
        ]
        if parts and parts[0].resolution == resolution:
            return block._replace(parts=tuple(parts))
        in_range = block.kind == "digest" and block.first <= number <= block.last
        if in_range and resolution == "pointer":
            return block._replace(parts=block.parts[:1])
    return None


def _previews(session: Opened, row: MessageAdded) -> Op[dict[Resolution, Report]]:
    def fetch(pages: Pages) -> Pages:
        pages.prefetch({row.page, row.unit})
        # Nothing can be fetched off the loop, and a result may quote an old or erased version.
        for each in (row.page, row.unit):
            pages.message(each)
        return pages

    pages = yield from session.read(fetch)
    previews: dict[Resolution, Report] = yield Blocking(lambda: _shrink(pages, row))
    return previews


def _shrink(pages: Pages, row: MessageAdded) -> dict[Resolution, Report]:
    """Make example renderings of a page. A real repack sizes them by the room that it has."""
    notes, text = make_extract(pages, row, pages.count), pages.message(row.page).view.text
    kind = classify(text, answered_call(pages, row)) if row.role == "tool" else "prose"
    lines = set(range(len(notes.lines))[:_PREVIEW_LINES])
    named = PageSelection(row.page, notes, 0, resident=False, listed=notes.is_result, lines=lines)
    texts: dict[Resolution, str] = {piece.resolution: piece.text for piece in paragraphs(named)}
    if len(text) > _PREVIEW_CHARS:
        texts["compressed"] = Shrinker(text, kind).shrink(_PREVIEW_CHARS)
    texts |= {gist.resolution: gist.text for gist in notes.gists}
    return {
        resolution: {"text": each, "turn": None, "tokens": pages.count(each)}
        for resolution, each in texts.items()
    }
