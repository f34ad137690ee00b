"""Separates a harness's standing instructions from the user's words in the same message."""

from __future__ import annotations

from clawvm.formats.base import Format, Json
from clawvm.formats.content import blocks_of
from clawvm.formats.messages import Message
from clawvm.harnesses import remarks_in


def harness_blocks(format: Format, message: Message) -> list[Json]:
    """Return the blocks of a user message that its harness wrote."""
    pairs = zip(
        blocks_of(message.outgoing.get("content")), remarks_in(format, message), strict=True
    )
    return [block for block, remark in pairs if remark]


def instructions_with(format: Format, message: Message, words: str = "") -> Message:
    """Return the message with these words in place of the user's own."""
    contents = [harness_blocks(format, message), words]
    return Message(format, format.with_contents(message.outgoing, contents))


def users_words(format: Format, message: Message) -> str:
    """Return the text of a user message without what its harness wrote."""
    theirs = harness_blocks(format, message)
    blocks = blocks_of(message.outgoing.get("content"))
    return "\n".join(str(b["text"]) for b in blocks if "text" in b and b not in theirs)
