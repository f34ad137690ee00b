"""A checked message, with everything that is worked out from it once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Load
from clawvm.core.texts import encode_if_ordinary, encode_text, fingerprint
from clawvm.formats.base import Count, Format, Json
from clawvm.formats.plain import copier, plain, valid_unicode

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_CALL_BYTES = 512 * 2**20
MAX_MESSAGES = 200_000


class Message:
    __slots__ = ("_load", "copy", "fingerprint", "marks", "original", "outgoing", "size", "view")

    def __init__(self, format: Format, original: Json) -> None:
        self.original = original
        encoded = encode_if_ordinary(original)
        self.size = len(encoded or encode_text(original)) + 1  # with the comma that follows it
        self.outgoing, self.marks = format.outgoing(
            original if encoded else valid_unicode(original)
        )
        self.view = format.view(self.outgoing)
        self.fingerprint = fingerprint(format.identity(self.outgoing))
        self.copy = copier(self.outgoing)
        """Call it for a copy of the outgoing message."""
        self._load: Load | None = None

    def load(self, count: Count) -> Load:
        """Remembered: a message belongs to one client, and so to one counter."""
        if self._load is None:
            self._load = Load(self.view.tokens(count), self.size, self.view.images)
        return self._load


class History(NamedTuple):
    """The caller's messages, checked and copied."""

    messages: Sequence[Message] = ()
    originals: Sequence[Json] = ()
    """Kept as a list, so that the next history is compared with this one in a single step."""
    repeats: Sequence[Message] = ()
    """The `messages` of the previous history, if this one begins with all of them."""


def accept_history(format: Format, given: Any, previous: History) -> History:
    known = len(previous.originals)
    if isinstance(given, list) and given[:known] == previous.originals:
        messages = accept_all(format, given, previous.messages, skip=known)
        originals = [*previous.originals, *[message.original for message in messages[known:]]]
        return History(messages, originals, previous.messages)
    messages = accept_all(format, given, previous.messages)
    repeats = previous.messages if messages[:known] == previous.messages else ()
    return History(messages, [message.original for message in messages], repeats)


def accept_all(
    format: Format, messages: Any, known: Sequence[Message] = (), skip: int = 0
) -> list[Message]:
    """Check and copy the caller's messages. Those equal to `known`, by position, are reused."""
    if not isinstance(messages, list | tuple):
        raise InvalidInputError(f"messages must be a list, not {type(messages).__name__}.")
    require_message_count(len(messages))
    accepted = list(known) if skip else []
    new_bytes = 0
    for index in range(len(accepted), len(messages)):
        earlier = known[index] if index < len(known) else None
        try:
            message = _accept(format, messages[index], earlier)
        except InvalidInputError as error:
            problem = f"Message {index} is invalid: {error}."
            raise InvalidInputError(problem, code=error.code, index=index) from None
        new_bytes += 0 if message is earlier else message.size
        if new_bytes > MAX_CALL_BYTES:
            problem = f"Message {index} takes one call past {MAX_CALL_BYTES >> 20} MB of new text."
            raise InvalidInputError(problem, code="TOO_LARGE", index=index)
        accepted.append(message)
    return accepted


def require_message_count(count: int) -> None:
    if count > MAX_MESSAGES:
        raise InvalidInputError(
            f"A session holds at most {MAX_MESSAGES:,} messages, not {count:,}.",
            code="TOO_LARGE",
            index=MAX_MESSAGES,
        )


def _accept(format: Format, given: Any, earlier: Message | None) -> Message:
    if earlier and given == earlier.original:
        return earlier
    original = plain(given)
    if earlier and original == earlier.original:
        return earlier
    format.check(original)
    message = Message(format, original)
    if message.size > MAX_MESSAGE_BYTES:
        raise InvalidInputError(f"it is over {MAX_MESSAGE_BYTES >> 20} MB", code="TOO_LARGE")
    return message
