"""Changes that a provider's rules force on a message: unique call ids, and no stale thinking."""

from __future__ import annotations

import re

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Edit
from clawvm.core.pages import ERASED
from clawvm.formats.messages import Message
from clawvm.turn.pages import Pages

_KEPT_OF_AN_ID = 40


def with_unique_ids(pages: Pages, blocks: tuple[Block, ...], start: int) -> tuple[Block, ...]:
    """Rename the calls from `start` on whose ids are taken or malformed, and their results."""
    if not (well_formed := pages.format.call_id):
        return blocks
    row_of = pages.transcript.row
    # So that a repack does not give a call its first id back.
    renamed = {b.first: b.edit.ids for b in pages.stored.blocks if b.edit and b.kind == "message"}
    sent = [b for b in blocks[:start] if b.kind == "message"]
    taken = {id_ for b in sent if b.edit for id_ in b.edit.ids}
    taken |= {id_ for b in sent if not renamed.get(b.first) for id_, _ in row_of(b.first).calls}
    unanswered: dict[int, str] = {}
    edited = list(blocks)
    for index, block in enumerate(blocks[start:], start):
        ids: list[str] = []
        if block.kind == "message" and (row := row_of(block.first)).calls:
            for call, given in enumerate(renamed.get(row.page) or [id_ for id_, _ in row.calls]):
                fine = given not in taken and well_formed.fullmatch(given)
                ids.append(given if fine else _new_id(row, call))
                taken.add(ids[-1])
            same = ids == [id_ for id_, _ in row.calls]
            ids, unanswered = ([], {}) if same else (ids, dict(enumerate(ids)))
        elif unanswered and block.kind == "repair":
            ids = [unanswered.pop(min(unanswered))]
        elif unanswered and block.kind == "message" and row.answers is not None:
            ids = [unanswered.pop(row.answers)]
        if ids:
            edited[index] = block._replace(edit=(block.edit or Edit())._replace(ids=tuple(ids)))
    return tuple(edited)


def edited_page(pages: Pages, given: Message, near: int) -> int | None:
    """The page in the unit of `near` that `given` is an edited form of, if there is one."""
    transcript, view = pages.transcript, given.view
    if view.role == "tool" and ERASED in view.text and transcript.row(near).quotes:
        # What it quotes has been erased since it was stored.
        return near if pages.message(near).fingerprint == given.fingerprint else None
    if near in transcript.erased_in_part and pages.message(near).fingerprint == given.fingerprint:
        return near  # Its stored fingerprint is that of the original.
    if view.role not in ("assistant", "tool") or not (pages.format.call_id or transcript.signed):
        return None
    unit = transcript.unit_of(near)
    head = unit[0]
    if view.role == "tool":
        rows = [
            r for r in unit if r.answers is not None and view.answers == _new_id(head, r.answers)
        ]
        edit = Edit(ids=(view.answers or "",))
    else:
        known = [(id_, _new_id(head, call)) for call, (id_, _) in enumerate(head.calls)]
        pairs = zip(view.calls, known, strict=False)
        same = len(view.calls) == len(known) and all(call.id in ids for call, ids in pairs)
        edit = Edit(bool(head.unsigned) and not view.thinking, tuple(c.id for c in view.calls))
        rows = [head] if same and head.page == near and head.role == "assistant" else []
    for row in rows:
        if (row.page, given.fingerprint) not in pages.cache.edited:
            if row.page not in pages.cache.messages:
                pages.prefetch(transcript.branch.after(row.page - 1))
            if pages.message(row.page).edited(pages.format, edit).fingerprint != given.fingerprint:
                continue
            pages.cache.edited.add((row.page, given.fingerprint))
        return row.page
    return None


def _new_id(head: MessageAdded, call: int) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", head.calls[call][0][:_KEPT_OF_AN_ID])
    return f"{stem}_m{head.page}_{call}"
