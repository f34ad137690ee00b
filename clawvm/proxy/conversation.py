"""A client's own view of its conversation, read before its messages have been checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from clawvm.core.texts import fingerprint
from clawvm.formats.base import Format, Json
from clawvm.formats.content import role_of
from clawvm.formats.messages import accept_all
from clawvm.turn.ingest.recent_calls import signature


class Conversation:
    """A client's messages. Positions count from the first after the leading system messages."""

    def __init__(self, format: Format, messages: list[Json]) -> None:
        self.format, self.messages = format, messages
        self.leading = list(takewhile(lambda m: role_of(m) in ("system", "developer"), messages))
        """The leading system messages, which may differ from turn to turn."""
        self.body = messages[len(self.leading) :]

    def extended(self, messages: Sequence[Json]) -> Conversation:
        return Conversation(self.format, [*self.messages, *messages])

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


def gist(format: Format, messages: Sequence[Json]) -> str:
    """Fingerprint the text and calls of these messages, however a client respells them."""
    views = [piece.view for piece in accept_all(format, messages)]
    return fingerprint(
        [["".join(v.text.split()), [[c.id, signature(c)] for c in v.calls]] for v in views]
    )
