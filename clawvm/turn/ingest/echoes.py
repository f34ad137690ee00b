"""Recognises ClawVM's own messages when a harness keeps a request and sends it back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any

from clawvm.core.layout import Block, Edit
from clawvm.core.pages import ERASED, PageRanges
from clawvm.formats.base import JOINT, Format, View
from clawvm.formats.messages import Message
from clawvm.turn import refs
from clawvm.turn.caches import WindowCache
from clawvm.turn.layout.edits import new_id
from clawvm.turn.markers import RULES
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import last_request
from clawvm.turn.render.shape import find_seams, has_seam_from, joined, spacer

_MOST_CUTS = 8


class _Echoes(WindowCache):
    def __init__(self) -> None:
        self.sent: dict[str, PageRanges] = {}
        """By fingerprint, the pages that a message of ours stood for."""
        self.edited: set[tuple[int, str]] = set()
        """Pages, each with the fingerprint of an edited copy that the harness sent back."""

    def trim(self, working_set: set[int]) -> None:
        self.sent, self.edited = {}, set()


def record_sent(
    pages: Pages, blocks: Sequence[Block], messages: Sequence[Message], kept: int
) -> None:
    """Store what each message of our own making stands for, but for the `kept` first ones."""
    transcript, format, sent = pages.transcript, pages.format, {}

    def pages_of(block: Block) -> PageRanges:
        behind = transcript.branch.between(block.first, block.last)
        return behind if block.stands_for_pages else PageRanges()

    for block, message in zip(blocks[kept:], messages[kept:], strict=True):
        if not block.is_original or transcript.row(block.first).quotes:
            sent[message.fingerprint] = pages_of(block)
    if has_seam_from(kept, blocks, messages):
        for seam in find_seams(format, blocks, messages):
            if seam.end >= kept and seam.end - seam.start > 1:
                piece = joined(format, seam, [message.outgoing for message in messages])
                behind = reduce(PageRanges.union, map(pages_of, blocks[seam.start : seam.end]))
                sent[Message(format, piece).fingerprint] = behind
            if seam.spacer_before or seam.spacer_after:
                for _, piece in format.split(format.join([spacer(format)])):
                    sent[Message(format, piece).fingerprint] = PageRanges()
    if sent:
        cache = pages.caches.of(_Echoes)
        for fingerprint, behind in sent.items():
            if cache.sent.get(fingerprint) != behind:
                pages.draft.put(refs.sent(fingerprint), behind.runs)
        pages.draft.when_settled.append(lambda: cache.sent.update(sent))


def stands_for(pages: Pages, messages: Sequence[Message], index: int) -> PageRanges | None:
    """Return the pages behind a message that ClawVM itself sent, or None if it is not ours."""
    known, wanted = pages.caches.of(_Echoes).sent, messages[index].fingerprint
    if wanted not in known:
        if refs.sent(wanted) not in pages.draft.fetched:
            pages.draft.require(refs.sent(message.fingerprint) for message in messages[index:])
        if (stored := pages.draft.text(refs.sent(wanted))) is None:
            return None
        known[wanted] = PageRanges(tuple(map(tuple, stored)))
    return known[wanted]


def with_summary_in_place(pages: Pages, body: Sequence[Message]) -> Sequence[Message]:
    """Undo the move of the provider's summary, in a request that a harness kept."""
    stored, format = pages.stored, pages.format
    if not (stored.turn and stored.turn.summary_first and body):
        return body
    page = stored.summarised_at
    at = next(
        (at for at, b in enumerate(stored.blocks) if (b.kind, b.first) == ("message", page)), 0
    )
    if not at or not format.has_summary(body[0].outgoing):
        return body
    sent = last_request(pages).messages[at]
    rest = Message(format, format.without_summary(sent.outgoing)).fingerprint
    restored = [sent if message.fingerprint == rest else message for message in body[1:]]
    return restored if sent in restored else body


def without_our_rules(pages: Pages, system: Sequence[Message]) -> list[Message]:
    """Take the rules that ClawVM added out of the leading system messages."""
    theirs = [m for at, m in enumerate(system) if stands_for(pages, system, at) is None]
    return [_without_joined_rules(pages, message) for message in theirs]


def _without_joined_rules(pages: Pages, message: Message) -> Message:
    for rest, rules in rules_at_the_end(pages.format, message):
        if stands_for(pages, [rules], 0) is not None:
            return Message(pages.format, message.original | {"content": rest})
    return message


def rules_at_the_end(format: Format, message: Message) -> list[tuple[Any, Message]]:
    """List the ways to cut a system message into its own content and what may be our rules."""
    content = message.original.get("content")
    cuts: list[tuple[Any, str]] = []
    if isinstance(content, str):
        starts = (found.start() for found in re.finditer(re.escape(JOINT + RULES), content))
        cuts = [(content[:at], content[at + len(JOINT) :]) for at in islice(starts, _MOST_CUTS)]
    elif isinstance(content, list) and len(content) > 1:
        cuts = [(content[:-1], str(content[-1].get("text")))]
    return [
        (rest, Message(format, format.bare(View("system", text))))
        for rest, text in cuts
        if text.startswith(RULES)
    ]


def edited_page(pages: Pages, given: Message, near: int) -> int | None:
    """Return the page in the unit of `near` that `given` is an edited copy of, if there is one."""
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
            r for r in unit if r.answers is not None and view.answers == new_id(head, r.answers)
        ]
        edit = Edit(ids=(view.answers or "",))
    else:
        known = [(id_, new_id(head, call)) for call, (id_, _) in enumerate(head.calls)]
        pairs = zip(view.calls, known, strict=False)
        same = len(view.calls) == len(known) and all(call.id in ids for call, ids in pairs)
        edit = Edit(bool(head.unsigned) and not view.thinking, tuple(c.id for c in view.calls))
        rows = [head] if same and head.page == near and head.role == "assistant" else []
    for row in rows:
        if (row.page, given.fingerprint) not in pages.caches.of(_Echoes).edited:
            if not pages.has_cached(row.page):
                pages.prefetch(transcript.branch.after(row.page - 1))
            if pages.message(row.page).edited(pages.format, edit).fingerprint != given.fingerprint:
                continue
            pages.caches.of(_Echoes).edited.add((row.page, given.fingerprint))
        return row.page
    return None
