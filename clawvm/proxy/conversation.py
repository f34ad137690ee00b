"""A client's own view of its conversation, read before its messages have been checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from clawvm.core.texts import fingerprint
from clawvm.formats.base import Format, Json
from clawvm.formats.content import role_of
from clawvm.formats.messages import accept_all, without_last_piece
from clawvm.turn.ingest.recent_calls import signature

_KEPT_OF_AN_ID = 32


class Conversation:
    """A client's messages. Positions count from the first after the leading system messages."""

    def __init__(self, format: Format, messages: list[Json]) -> None:
        self.format, self.messages = format, messages
        self.leading = list(takewhile(lambda m: role_of(m) in ("system", "developer"), messages))
        """The leading system messages, which may differ from turn to turn."""
        self.body = messages[len(self.leading) :]

    def extended(self, messages: Sequence[Json]) -> Conversation:
        return Conversation(self.format, [*self.messages, *messages])

    def without_last(self) -> Conversation | None:
        """Return it without its last piece, if that may be a trailer. Call it once checked."""
        if len(self.body) < 2 or role_of(self.body[-1]) not in ("user", "system", "developer"):
            return None
        *before, last = accept_all(self.format, self.body[-2:])
        if last.view.role == "tool" or not before:
            return None
        return Conversation(self.format, without_last_piece(self.format, self.messages))

    def reply_at(self, at: int) -> list[Json]:
        """Return the messages of the reply that starts here, if one does."""
        return self.body[at : at + self.format.reply_length(self.body, at)]

    def replies(self, start: int = 0) -> Iterator[range]:
        """Yield the positions of each reply's messages, from the latest back to `start`."""
        for at in reversed(range(start, len(self.body))):
            if length := self.format.reply_length(self.body, at):
                yield range(at, at + length)

    def user_texts(self, end: int) -> list[Any]:
        """List the texts of the user's messages before `end`, whether strings or blocks."""
        texts = []
        for content in [m.get("content") for m in self.body[:end] if role_of(m) == "user"]:
            if isinstance(content, list):
                texts += [block.get("text") for block in content if isinstance(block, dict)]
            else:
                texts.append(content)
        return [text for text in texts if text]


def _core_of(call_id: str) -> str:
    """Reduce an id to what outlasts a client's tidying. OpenClaw keeps only letters and digits."""
    return "".join(filter(str.isalnum, call_id))[:_KEPT_OF_AN_ID]


def gist(format: Format, messages: Sequence[Json], *, exact_ids: bool = False) -> str:
    """Fingerprint the text and calls of these messages, however a client respells them."""
    views = [piece.view for piece in accept_all(format, messages)]
    ids = str if exact_ids else _core_of
    return fingerprint(
        [["".join(v.text.split()), [[ids(c.id), signature(c)] for c in v.calls]] for v in views]
    )
