"""Checks and copies the caller's messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from clawvm.core.effort import expect_work_on
from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Edit, Footprint
from clawvm.core.texts import encode_if_ordinary, encode_text, fingerprint
from clawvm.formats.base import Count, Format, Json
from clawvm.formats.plain import plain, valid_unicode

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_CALL_BYTES = 512 * 2**20
MAX_MESSAGES = 200_000
MAX_TOOLS = MAX_CALLS = MAX_MARKS = 20_000
_KEEPING_BYTES = 500
_RENAMING_BYTES = 24
# Small enough that a few of them come near no limit.
_ORDINARY_BYTES, _FEW = 2**20, 64


class Message:
    """A checked message, with everything that is worked out from it once."""

    __slots__ = (
        "_footprint",
        "copy",
        "fingerprint",
        "marks",
        "original",
        "outgoing",
        "size",
        "view",
    )

    def __init__(self, format: Format, original: Json) -> None:
        self.original = original
        encoded = encode_if_ordinary(original)
        self.outgoing, self.marks = format.outgoing(
            original if encoded else valid_unicode(original)
        )
        self.view = view = format.view(self.outgoing)
        # With the comma that follows it.
        self.size = (
            len(encoded if self.outgoing is original and encoded else encode_text(self.outgoing))
            + 1
        )
        if format.call_id:
            self.size += _RENAMING_BYTES * (len(view.calls) + (view.answers is not None))
        self.fingerprint = fingerprint(format.identity(self.outgoing))
        self.copy = format.copier(self.outgoing)
        """Call it for a copy of the outgoing message."""
        self._footprint: Footprint | None = None

    @classmethod
    def if_ordinary(cls, format: Format, given: Any) -> Message | None:
        """Accept the caller's message in one walk, if it needs no splitting and no repair."""
        ordinary = format.read_ordinary(given)
        encoded = ordinary and encode_if_ordinary(ordinary.original)
        if not ordinary or not encoded or len(encoded) > _ORDINARY_BYTES:
            return None
        self = object.__new__(cls)
        self.original, self.view, identity, self.copy = ordinary
        self.outgoing, self.marks, self._footprint = self.original, [], None
        self.size, self.fingerprint = len(encoded) + 1, fingerprint(identity)
        return self

    def footprint(self, count: Count) -> Footprint:
        """Return what the message takes of a request's limits.

        It is cached: a message belongs to one client, and so to one counter.
        """
        if self._footprint is None:
            self._footprint = Footprint(self.view.tokens(count), self.size, self.view.images)
        return self._footprint

    def edited(self, format: Format, edit: Edit) -> Message:
        return Message(format, format.edited(self.outgoing, edit))


class History(NamedTuple):
    """The caller's input, checked and copied."""

    messages: Sequence[Message] = ()
    """One for each piece, beginning with those of `system`."""
    originals: Sequence[Json] = ()
    """Kept as a list, so that the next history is compared with this one in a single step."""
    repeats: Sequence[Message] = ()
    """The `messages` of the previous history, if this one begins with all of them."""
    system: Sequence[Message] = ()
    format: Format | None = None
    may_slide: bool = True
    """False if it must not be taken for a window on the stored history."""

    def without_last(self) -> History:
        """Return the history without its last piece."""
        assert self.format
        originals, messages = without_last_piece(self.format, self.originals), self.messages[:-1]
        repeats = self.repeats if len(self.repeats) <= len(messages) else ()
        return self._replace(messages=messages, originals=originals, repeats=repeats)


def without_last_piece(format: Format, messages: Sequence[Json]) -> list[Json]:
    """Take the last piece off checked messages. It may be only a part of the last of them."""
    pieces = [plain(piece) for _, piece in format.split(messages[-1:])]
    return [*messages[:-1], *format.join(pieces[:-1])]


def accept_history(format: Format, given: Any, system: Any, previous: History) -> History:
    """Check and copy a history, reusing what it shares with the previous one."""
    previous = previous if previous.format is format else History()
    apart = accept_system(format, system, previous.system)
    known = len(previous.originals)
    if apart == previous.system and isinstance(given, list) and given[:known] == previous.originals:
        new, pieces = _added(format, given, known)
        last = previous.messages[-1:]
        if not (last and pieces and format.merged(last[0].original, pieces[0].original)):
            messages = [*previous.messages, *pieces]
            return History(messages, [*previous.originals, *new], previous.messages, apart, format)
    originals = _originals(format, given, previous.originals)
    messages = [*apart, *_pieces(format, originals, previous.messages[len(previous.system) :])]
    repeats = previous.messages if messages[: len(previous.messages)] == previous.messages else ()
    return History(messages, originals, repeats, apart, format)


def _added(format: Format, given: list[Any], known: int) -> tuple[list[Json], list[Message]]:
    """Accept the messages from `known` on, as originals and as pieces."""
    if len(given) - known <= _FEW and len(given) <= MAX_MESSAGES:
        pieces = []
        for each in given[known:]:
            if not (message := Message.if_ordinary(format, each)):
                break
            pieces.append(message)
        else:
            return [message.original for message in pieces], pieces
    originals = _originals(format, given, (), known)
    return originals, _pieces(format, originals, (), known)


def accept_system(format: Format, system: Any, known: Sequence[Message] = ()) -> Sequence[Message]:
    """Check and copy the value of `system=`, reusing the `known` pieces that are the same."""
    if system is None:
        return ()
    try:
        pieces = format.system_pieces(plain(system))
        return tuple(_message(format, piece, known, at) for at, piece in enumerate(pieces))
    except InvalidInputError as error:
        raise InvalidInputError(f"system= is invalid: {error}.", code=error.code) from None


def accept_all(format: Format, messages: Any) -> list[Message]:
    """Check and copy the caller's messages."""
    return _pieces(format, _originals(format, messages, ()), ())


def is_one_exchange(messages: Sequence[Message]) -> bool:
    """Tell whether the messages hold at most one reply, as those added between two turns do."""
    return sum(message.view.role == "assistant" for message in messages) < 2


def size_of(messages: Sequence[Message]) -> int:
    """Estimate the bytes of accepted messages, with what it takes to keep each."""
    size = 0
    for message in messages:
        size += message.size + _KEEPING_BYTES
    return size


def require_at_most(most: int, count: int, what: str) -> None:
    if count > most:
        problem = f"One call takes at most {most:,} {what}, not {count:,}."
        raise InvalidInputError(problem, code="TOO_LARGE")


def require_message_count(count: int) -> None:
    if count > MAX_MESSAGES:
        raise InvalidInputError(
            f"A session holds at most {MAX_MESSAGES:,} messages, not {count:,}.",
            code="TOO_LARGE",
            index=MAX_MESSAGES,
        )


def _originals(format: Format, given: Any, known: Sequence[Json], start: int = 0) -> list[Json]:
    """Return checked copies, from `start` on. Those equal to `known`, by position, are reused."""
    if not isinstance(given, list | tuple):
        raise InvalidInputError(f"messages must be a list, not {type(given).__name__}.")
    require_message_count(len(given))
    expect_work_on(given[start:])
    originals = []
    for index in range(start, len(given)):
        earlier = known[index] if index < len(known) else None
        try:
            original = earlier if earlier and given[index] == earlier else plain(given[index])
            if earlier and original == earlier:
                original = earlier
            else:
                format.check(original)
        except InvalidInputError as error:
            raise _invalid(index, error) from None
        originals.append(original)
    return originals


def _pieces(
    format: Format, originals: Sequence[Json], known: Sequence[Message], start: int = 0
) -> list[Message]:
    accepted: list[Message] = []
    new_bytes = 0
    for at, (index, piece) in enumerate(format.split(originals)):
        try:
            message = _message(format, piece, known, at)
        except InvalidInputError as error:
            raise _invalid(start + index, error) from None
        new_bytes += 0 if at < len(known) and message is known[at] else message.size
        if new_bytes > MAX_CALL_BYTES:
            limit = f"{MAX_CALL_BYTES >> 20} MB of new text"
            problem = f"Message {start + index} takes one call past {limit}."
            raise InvalidInputError(problem, code="TOO_LARGE", index=start + index)
        accepted.append(message)
    return accepted


def _message(format: Format, piece: Json, known: Sequence[Message], at: int) -> Message:
    if at < len(known) and (piece is known[at].original or piece == known[at].original):
        return known[at]
    message = Message(format, piece)
    if message.size > MAX_MESSAGE_BYTES:
        raise InvalidInputError(f"it is over {MAX_MESSAGE_BYTES >> 20} MB", code="TOO_LARGE")
    if len(message.view.calls) > MAX_CALLS:
        raise InvalidInputError(f"it has over {MAX_CALLS:,} tool calls", code="TOO_LARGE")
    if len(message.marks) > MAX_MARKS:
        raise InvalidInputError(f"it has over {MAX_MARKS:,} cache marks", code="TOO_LARGE")
    return message


def _invalid(index: int, error: InvalidInputError) -> InvalidInputError:
    return InvalidInputError(f"Message {index} is invalid: {error}.", code=error.code, index=index)
