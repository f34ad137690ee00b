"""Adds new messages to a session as pages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clawvm.core import events
from clawvm.core.texts import fingerprint
from clawvm.formats.messages import MAX_MESSAGES, Message, require_message_count
from clawvm.turn import refs
from clawvm.turn.ingest.pairing import Pairing, may_be_ours
from clawvm.turn.ingest.recent_calls import RecentCalls
from clawvm.turn.ingest.write_calls import redact_arrivals
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Template
from clawvm.turn.tagged import tagged


def add_messages(pages: Pages, messages: Sequence[Message]) -> None:
    """Store messages as the next pages of the branch."""
    if not messages:
        return
    if pages.transcript.next_page + len(messages) > MAX_MESSAGES:
        require_message_count(len(pages.transcript.branch) + len(messages))
    messages, erasures = redact_arrivals(pages, messages)
    # Before any page is added, so that it indexes only what is committed.
    recent_calls = RecentCalls(pages)
    rows = Pairing(pages, recent_calls).rows(messages)
    # Our own results are stored as references to what they quote.
    answers = {
        row.page: refs.answered(fingerprint(message.view.text))
        for row, message in zip(rows, messages, strict=True)
        if may_be_ours(row.tool, message.view) and _is_only_text(pages, message)
    }
    found = _own_answers(pages, answers) if answers else {}
    for row, message in zip(rows, messages, strict=True):
        if answer := found.get(row.page):
            row = replace(row, quotes=True, attaches=answer.get("attaches", 0))
        _add_page(pages, row, message, answer["template"] if answer else None)
    fingerprints = {row.page: m.fingerprint for row, m in zip(rows, messages, strict=True)}
    pages.draft.when_settled.append(lambda: pages.cache_added(fingerprints))
    for erasure in erasures:
        pages.changes.emit_exclusive(erasure)
    recent_calls.keep_when_settled(rows[-1].page)


def _add_page(
    pages: Pages, row: events.MessageAdded, message: Message, template: Template | None
) -> None:
    pages.changes.emit_exclusive(row)
    pages.draft.put(refs.fingerprint(row.page), message.fingerprint)
    if template is None:
        pages.draft.put(refs.original(row.page), message.original)
    else:
        stored = tagged("quoting", [pages.format.rewritten(message.original, ""), template])
        pages.draft.put(refs.original(row.page), stored)
        message = Message(pages.format, pages.restored(stored))
    pages.changes.added[row.page] = message


def _own_answers(pages: Pages, wanted: dict[int, str]) -> dict[int, Any]:
    pages.draft.require(wanted.values())
    found = {page: answer for page, ref in wanted.items() if (answer := pages.draft.text(ref))}
    pages.prefetch_quoted(answer["template"] for answer in found.values())
    return found


def _is_only_text(pages: Pages, message: Message) -> bool:
    """Tell whether the message can be rebuilt exactly from its text."""
    without_text = pages.format.rewritten(message.original, "")
    return pages.format.rewritten(without_text, message.view.text) == message.original
