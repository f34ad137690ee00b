"""What stays hidden when a harness sends messages from before a reset again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from clawvm.formats.messages import Message
from clawvm.turn.pages import Pages


def opening_anew(pages: Pages, kept: Sequence[int]) -> int:
    """Of an input of only these stored pages, how many at its end open a new conversation."""
    transcript = pages.transcript
    if not kept or kept[-1] > transcript.hidden_through or transcript.row(kept[-1]).role != "user":
        return 0
    if all(transcript.row(page).role == "user" for page in kept):
        return len(kept)
    return int(_cut_short(pages, kept))


def still_hidden(pages: Pages, kept: Sequence[int], new: Sequence[Message]) -> int:
    """How many of the messages after `kept` belong to the conversation that was reset."""
    if _cut_short(pages, kept):
        return _resent(pages, new)
    return _unstored_reply(pages, kept, new)


def _cut_short(pages: Pages, kept: Sequence[int]) -> bool:
    through = pages.transcript.hidden_through
    return through in pages.transcript.branch and (kept[-1] if kept else 0) < through


def _resent(pages: Pages, new: Sequence[Message]) -> int:
    """Hidden messages that come again, edited or trimmed."""
    transcript = pages.transcript
    hidden = pages.fingerprints(list(transcript.branch.between(1, transcript.hidden_through)))
    pairs = set(pairwise(hidden))
    # A last message from the user is a request, even if it reads like a hidden one.
    ends_with_ask = bool(new) and new[-1].view.role == "user"
    given = [message.fingerprint for message in new[: len(new) - ends_with_ask]]
    return max((end for end, pair in enumerate(pairwise(given), 2) if pair in pairs), default=0)


def _unstored_reply(pages: Pages, kept: Sequence[int], new: Sequence[Message]) -> int:
    """A reply reaches ClawVM only with the next turn, so it was not there to be hidden."""
    transcript = pages.transcript
    if transcript.must_repack != "reset" or not kept or kept[-1] != transcript.hidden_through:
        return 0
    return next((index for index, message in enumerate(new) if message.view.role == "user"), 0)
