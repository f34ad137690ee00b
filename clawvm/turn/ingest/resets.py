"""Finds what stays hidden when a harness sends messages from before a reset again."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.texts import tombstone
from clawvm.formats.messages import Message, is_one_exchange
from clawvm.turn.pages import Pages


def count_new_opening(pages: Pages, kept: Sequence[int]) -> int:
    """Count the last `kept` pages that open a new conversation, if the input has no others."""
    transcript = pages.transcript
    if not kept or kept[-1] > transcript.hidden_through or transcript.row(kept[-1]).role != "user":
        return 0
    if all(transcript.row(page).role == "user" for page in kept):
        return len(kept)
    return int(_cut_short(pages, kept))


def still_hidden(pages: Pages, kept: Sequence[int], new: Sequence[Message]) -> int:
    """Count the messages after `kept` that belong to a conversation that was reset."""
    transcript = pages.transcript
    if not transcript.hidden.runs:
        return 0
    after_hidden = bool(kept) and kept[-1] <= transcript.hidden_through
    # One more reply is how a new conversation grows, even if it repeats the old one's words.
    if kept and not after_hidden and is_one_exchange(new):
        return 0
    resent = _resent(pages, new)
    if resent or (after_hidden and (transcript.must_repack == "reset" or _cut_short(pages, kept))):
        # A reply reaches ClawVM only with the next turn, so the last was not there to be hidden.
        asks = (at for at in range(resent, len(new)) if new[at].view.role == "user")
        return next(asks, resent)
    return 0


def _cut_short(pages: Pages, kept: Sequence[int]) -> bool:
    through = pages.transcript.hidden_through
    return through in pages.transcript.branch and (kept[-1] if kept else 0) < through


def _resent(pages: Pages, new: Sequence[Message]) -> int:
    """Return the length of the longest opening that is mostly hidden messages.

    They may have been edited or trimmed.
    """
    transcript = pages.transcript
    # What the user says last is a request, even if it reads like a hidden one.
    end = len(new)
    while end and new[end - 1].view.role in ("user", "system"):
        end -= 1
    if not end:
        return 0
    hidden = set(pages.fingerprints(list(transcript.hidden)))
    shown = set(pages.fingerprints(list(transcript.visible)))
    balance = best = length = 0
    for at, message in enumerate(new[:end], 1):
        if message.fingerprint in shown:
            continue
        if message.fingerprint in hidden or tombstone(message.fingerprint) in hidden:
            balance += 1
            if balance >= max(best, 1):
                best, length = balance, at
        elif message.view.role in ("user", "assistant"):  # Harnesses clear old results.
            balance -= 1
    # Hidden messages that came before the request, with no reply after them.
    while length >= end and length < len(new) - 1 and new[length].fingerprint in hidden:
        length += 1
    return length
