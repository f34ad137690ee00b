"""Finds the trailer: a last message that a harness adds to one request, and does not keep.

It is no part of the history, so its going is not an edit, and it is not the user's request.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from clawvm.formats.messages import History, Message
from clawvm.harnesses import remarks_in
from clawvm.text.likeness import alike, plain_words
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots

_SPEAKERS = ("user", "system")


def split_trailer(pages: Pages, slots: Slots, history: History) -> tuple[History, Message | None]:
    """Return the history without its trailer, and the trailer if it has one."""
    messages = history.messages
    if (
        len(messages) > 1
        and messages[-1].view.role in _SPEAKERS
        and not all(message.view.role == "system" for message in reversed(messages[:-1]))
        and (_is_declared(pages, messages[-1]) or _has_moved(pages, slots, messages))
    ):
        return history.without_last(), messages[-1]
    return history, None


def dropped_page(pages: Pages, messages: Sequence[Message]) -> int:
    """Return the last stored page if these messages have its reply but not it, or else 0.

    That is how the first trailer of an unknown harness shows itself.
    """
    transcript = pages.transcript
    last = transcript.branch.last
    if last != transcript.laid_out_through or last <= transcript.hidden_through:
        return 0
    if transcript.row(last).role not in _SPEAKERS:
        return 0
    leading = len(list(takewhile(lambda message: message.view.role == "system", messages)))
    at = leading + len(transcript.branch) - 1
    if not leading < at < len(messages) - 1 or messages[at].view.role != "assistant":
        return 0
    before = transcript.branch.between(1, last - 1).last
    return last if pages.fingerprints([before]) == [messages[at - 1].fingerprint] else 0


def _is_declared(pages: Pages, message: Message) -> bool:
    return set(remarks_in(pages.format, message)) == {"trailer"}


def _has_moved(pages: Pages, slots: Slots, messages: Sequence[Message]) -> bool:
    """Tell whether the last message takes the place of one that the harness has dropped."""
    last, turn = messages[-1], pages.transcript.turn
    if page := dropped_page(pages, messages):
        dropped, just_now = pages.message(page), True
    elif (known := slots.trailer()) and not _is_declared(pages, known):
        dropped, just_now = known, bool(turn and turn.trailer)
    else:
        return False
    # A guess must not fail a turn, as a trailer is never shortened.
    if pages.measure(last).tokens > pages.settings.limits(pages.transcript).tokens // 2:
        return False
    new = messages[len(slots.system()) + len(pages.transcript.branch) : -1]
    if dropped.view.role != last.view.role or dropped.fingerprint in (m.fingerprint for m in new):
        return False
    # Straight after a reply is where the user speaks, so there its place alone proves nothing.
    unprompted = last.view.role == "system" or messages[-2].view.role != "assistant"
    return (just_now and unprompted) or (
        len(messages) > len(slots.system()) + len(pages.transcript.branch)
        and alike(plain_words(dropped.view.text), plain_words(last.view.text))
    )
