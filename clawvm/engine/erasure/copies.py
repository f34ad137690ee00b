"""Finding the other pages that a message was stored as, when its history was edited or cut."""

from __future__ import annotations

import re

from clawvm.formats.base import View
from clawvm.formats.messages import Message
from clawvm.turn.pages import Pages, readable

_WORD = re.compile(r"\w+")
_SHARE_OF_WORDS = 0.6


def copies_of(pages: Pages, page: int) -> set[int]:
    """Find the other pages that hold a copy of a message.

    Two pages of the current history are two messages, even if they say the same.
    """
    transcript = pages.transcript
    current, role = set(transcript.branch), transcript.row(page).role
    if len(current) == transcript.next_page - 1 or page in transcript.erased:
        return set()
    rows = map(transcript.row, range(1, transcript.next_page))
    alike = [row.page for row in rows if row.role == role and row.page not in transcript.erased]
    pages.prefetch(alike)
    messages = {each: pages.message(each) for each in alike}

    # From an abandoned page, follow a reply as it grew, and then to where it was stored again.
    while page not in current and page + 1 in messages:
        if not _grew(messages[page].view, messages[page + 1].view):
            break
        page += 1
    message, found = messages[page], {page}
    if page not in current:
        later = (each for each in alike if each > page and each in current)
        found.update(each for each in later if messages[each].fingerprint == message.fingerprint)

    others = [messages[each] for each in alike if each in current and each not in found]
    words, said = _words(message), _said(message)
    own_words = words.difference(*map(_words, others))
    still_there = set(map(_said, others))

    def is_reworded(other: Message) -> bool:
        theirs = _words(other)
        similar = 2 * len(words & theirs) >= _SHARE_OF_WORDS * (len(words) + len(theirs))
        return similar and bool(own_words & theirs) and _said(other) not in still_there

    for each in alike:
        other = messages[each]
        if each not in current and (
            _said(other) == said or _grew(other.view, message.view) or is_reworded(other)
        ):
            found.add(each)
    return found


def _said(message: Message) -> str:
    """Return what a message says, which is the same with other call ids or without its thinking."""
    text = readable(message.view)
    return text if text and not message.view.media else message.fingerprint


def _words(message: Message) -> set[str]:
    return set(_WORD.findall(readable(message.view).casefold()))


def _grew(start: View, whole: View) -> bool:
    return (
        start.role == "assistant"
        and whole.text.startswith(start.text)
        and len(start.calls) <= len(whole.calls)
        and all(
            call.name == later.name and later.arguments.startswith(call.arguments)
            for call, later in zip(start.calls, whole.calls, strict=False)
        )
    )
