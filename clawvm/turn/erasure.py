"""Erasing one message of a transcript, with everything that was made from it."""

from __future__ import annotations

from clawvm.core import guards
from clawvm.core.events import PageErased
from clawvm.core.pages import ERASED, message_id
from clawvm.core.texts import to_json, tombstone
from clawvm.turn import refs
from clawvm.turn.pages import Pages


def erase_message(pages: Pages, page: int) -> None:
    """Its role and call ids stay, so that the history and earlier requests are still valid."""
    view, draft = pages.message(page).view, pages.draft
    calls = tuple(call._replace(arguments=to_json({"arguments": ERASED})) for call in view.calls)
    draft.put(refs.original(page), pages.format.bare(view._replace(text=ERASED, calls=calls)))
    if known := draft.text(refs.fingerprint(page)):
        draft.put(refs.fingerprint(page), tombstone(known))
    # What is kept of a result is labelled with the arguments of its call.
    derived = [page]
    if calls:
        later = range(page + 1, pages.transcript.next_page)
        derived += [each for each in later if pages.transcript.row(each).unit == page]
    draft.delete_prefixes += map(refs.made_from, derived)
    draft.exclusive(guards.ERASURE)
    pages.change(PageErased(page=message_id(page), message=True))
