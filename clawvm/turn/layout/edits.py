"""Gives calls unique, well-formed ids, for the providers that demand them."""

from __future__ import annotations

import re

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Edit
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
    given_ids = {b.first: b.edit.ids for b in sent if b.edit}
    edited = list(blocks)
    for index, block in enumerate(blocks[start:], start):
        ids: list[str] = []
        if block.kind == "message" and (row := row_of(block.first)).calls:
            for call, given in enumerate(renamed.get(row.page) or [id_ for id_, _ in row.calls]):
                fine = given not in taken and well_formed.fullmatch(given)
                ids.append(given if fine else new_id(row, call))
                taken.add(ids[-1])
            same = ids == [id_ for id_, _ in row.calls]
            ids, unanswered = ([], {}) if same else (ids, dict(enumerate(ids)))
            given_ids[row.page] = tuple(ids)
        elif block.kind == "message" and row.late:
            pairs = zip(row_of(row.needs[0]).calls, given_ids.get(row.needs[0], ()), strict=False)
            ids = [new for (old, _), new in pairs if old == row.late][:1]
        elif unanswered and block.kind == "repair":
            head = row_of(block.first)
            due = min(call for call in unanswered if head.calls[call][0] not in head.opens)
            ids = [unanswered.pop(due)]
        elif unanswered and block.kind == "message" and row.answers is not None:
            ids = [unanswered.pop(row.answers)]
        if ids:
            edited[index] = block._replace(edit=(block.edit or Edit())._replace(ids=tuple(ids)))
    return tuple(edited)


def new_id(head: MessageAdded, call: int) -> str:
    """Make a valid id for a call, unique by its page and its index there."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", head.calls[call][0][:_KEPT_OF_AN_ID])
    return f"{stem}_m{head.page}_{call}"
