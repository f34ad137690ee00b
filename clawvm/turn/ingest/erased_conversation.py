"""Finds where an erased conversation ends, in a history that a framework's checkpoint still holds.

Messages are compared by their tombstones, which are too short to say what a message was.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from clawvm.core.texts import tombstone
from clawvm.formats.messages import Message, is_one_exchange

_WIDTH = len(tombstone("0" * 32))
_ANY = "-" * _WIDTH
_FIRST, _LAST, _MOST = 2, 6, 16


class Marker(NamedTuple):
    """The tombstones of the first and last messages that were erased under an id, oldest first."""

    tombstones: tuple[str, ...] = ()

    @classmethod
    def parse(cls, stored: str) -> Marker:
        return cls(tuple(stored[at : at + _WIDTH] for at in range(0, len(stored), _WIDTH)))

    def __str__(self) -> str:
        return "".join(self.tombstones)

    @staticmethod
    def telling(branch: Sequence[int]) -> list[int]:
        """Choose the pages that an earlier checkpoint, or a trimmed history, would still hold."""
        return [*branch[:_FIRST], *branch[_FIRST:][-_LAST:]]

    def extended(self, fingerprints: Sequence[str | None]) -> Marker:
        """Add another erasure. None is a message that could not be read, and so may be any."""
        added = [tombstone(each) if each else _ANY for each in fingerprints]
        newest_first = list(dict.fromkeys(reversed([*self.tombstones, *added])))
        return Marker(tuple(reversed(newest_first[:_MOST])))

    def count_erased(self, body: Sequence[Message], live: Sequence[str | None]) -> int:
        """Count the messages that open this history and belong to an erased conversation.

        `live` has the fingerprints of the session's branch: what has been said since.
        """
        given = [tombstone(message.fingerprint) for message in body]
        is_blind, known = _ANY in self.tombstones, set(self.tombstones)
        erased = [is_blind or each in known for each in given]
        if not any(erased):
            return 0
        said = [tombstone(each or "") for each in live]
        if (start := _start_of(said, body, given, erased, is_blind=is_blind)) is not None:
            return start if any(erased[:start]) else 0

        # Words that were said again since, or are being said now, are not the erased ones.
        again = set(said)
        replies = (at for at in reversed(range(len(body))) if body[at].view.role == "assistant")
        settled = next(replies, 0) if said else len(body) - 1
        old = [at for at in range(settled) if erased[at] and given[at] not in again]
        # Any two conversations may share one "Yes".
        if not old or (old[0] > 0 and len(old) < 2):
            return 0
        asks = [at for at in range(old[-1] + 1, len(body)) if _is_ask(body[at])]
        if kept := [at for at in asks if given[at] in again]:
            return kept[0]
        if not asks or not self._is_new_request(body, given, asks[-1]):
            return len(body)
        start = asks[-1]
        while start - 1 in asks:
            start -= 1
        return start

    def _is_new_request(self, body: Sequence[Message], given: list[str], ask: int) -> bool:
        """Tell the user's latest request from one of the erased conversation that is resumed."""
        last = self.tombstones[-1]
        if any(message.view.role == "assistant" for message in body[ask:]):
            return last in given[:ask]
        return given[ask] != last or last in given[:ask]


def _start_of(
    said: list[str],
    body: Sequence[Message],
    given: list[str],
    erased: list[bool],
    *,
    is_blind: bool,
) -> int | None:
    """Find where the history begins to repeat the live session, and goes on from it."""
    found = []
    for start in (at for at, each in enumerate(given) if said and each == said[0]):
        end = start + sum(takewhile(bool, map(eq, given[start:], said)))
        is_next = is_one_exchange(body[end:])
        if is_next or is_blind or not any(erased[end:]):
            # Of two that repeat as much, the later leaves more out, and so is the safer.
            found.append((end - start, is_next and end < len(body) and not erased[start], start))
    return max(found)[-1] if found else None


def _is_ask(message: Message) -> bool:
    return message.view.role == "user" and not message.view.aside
