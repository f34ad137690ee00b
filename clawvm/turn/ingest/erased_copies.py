"""Recognises an erased message when a harness that still holds it sends it again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from clawvm.core.events import PageErased
from clawvm.core.pages import message_id
from clawvm.core.texts import tombstone
from clawvm.formats.messages import Message, is_one_exchange
from clawvm.turn import refs
from clawvm.turn.pages import Pages


def is_page(pages: Pages, page: int, given: Message) -> bool:
    """Tell whether `given` is the message that was stored as this page, erased since or not."""
    return pages.fingerprints([page]) == [given.fingerprint] or was_erased(pages, page, given)


def was_erased(pages: Pages, page: int, given: Message) -> bool:
    """Tell whether `given` is the message that this page held, or what stands in its place."""
    transcript = pages.transcript
    if page not in transcript.erased and page not in transcript.erased_in_part:
        return False
    row, (kept,) = transcript.row(page), pages.fingerprints([page])
    if given.view.role != row.role:
        return False
    if kept is None:  # Format version 1 kept no tombstone, only the row.
        # It counted media at a flat rate, so those tokens tell nothing.
        comparable = row.counter == pages.count.name and not given.view.media
        same = given.size == row.load.size and (
            not comparable or given.footprint(pages.count) == row.load
        )
    else:
        same = kept in (given.fingerprint, tombstone(given.fingerprint))
    return same or given.fingerprint == pages.message(page).fingerprint


def erased_among(pages: Pages, kept: Sequence[int], new: Sequence[Message]) -> dict[int, int]:
    """Map the index of each new message that repeats an erased page to that page.

    Only pages off the branch count, as when they come again after an earlier edit.
    """
    transcript = pages.transcript
    erased = transcript.erased | transcript.erased_in_part
    if not erased or (len(kept) == len(transcript.branch) and is_one_exchange(new)):
        return {}
    lost = sorted(erased.difference(kept))
    pages.prefetch(lost)
    # A last message from the user is a new request, unless it was the last one already.
    ends_with_ask = bool(new) and new[-1].view.role == "user"
    if ends_with_ask and transcript.ask in lost and was_erased(pages, transcript.ask, new[-1]):
        ends_with_ask = False
    # What the branch holds unerased, the user has said again.
    live = set(pages.fingerprints([page for page in transcript.branch if page not in erased]))
    # Retention can erase thousands, so a message is compared only with those that it could be.
    by_tombstone: dict[str | None, set[int]] = defaultdict(set)
    for page, known in zip(lost, pages.fingerprints(lost), strict=True):
        by_tombstone[known and tombstone(known)].add(page)
        by_tombstone[tombstone(pages.message(page).fingerprint)].add(page)
    return {
        index: page
        for index, message in enumerate(new[: len(new) - ends_with_ask])
        if message.fingerprint not in live
        for page in sorted(by_tombstone[tombstone(message.fingerprint)] | by_tombstone[None])
        if was_erased(pages, page, message)
    }


def mark_erased(pages: Pages, copy: int, source: int, given: Message) -> None:
    """Mark as erased a page that was stored as a copy of the erased `source`, not as given."""
    in_part = source not in pages.transcript.erased
    known = given.fingerprint
    pages.draft.put(refs.fingerprint(copy), known if in_part else tombstone(known))
    pages.changes.emit_exclusive(PageErased(page=message_id(copy), message=True, in_part=in_part))
