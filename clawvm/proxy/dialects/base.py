"""What the proxy needs to know of one provider's API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Format, Json
from clawvm.proxy.wire import ServerEvent


class Continuation(NamedTuple):
    """A last round that the provider has stored, and from which the client may go on."""

    id: str
    calls: list[str]
    """The ids of our calls in it."""


class Stream(ABC):
    """Makes one stream for the client out of the streams of several rounds."""

    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        self.body, self.ours, self.wants_json = body, ours, wants_json
        self.spoken = False
        """The client has some of the reply's text."""
        self.id: str | None = None
        """The id from which the client may go on, if the API has such."""
        self.rounds = 0
        self.failed = False
        """The provider sent an error, which has been passed on."""
        self.ended = False
        """The round's last event has come."""

    @property
    def is_final(self) -> bool:
        """Whether no round may follow, as two rounds' streamed text would not be JSON."""
        return self.wants_json and self.spoken

    def begin_round(self) -> None:
        self.rounds += 1
        self.ended = False

    @abstractmethod
    def relay(self, event: ServerEvent) -> bytes:
        """Return what the client gets now. The events that end a stream are held back."""

    @abstractmethod
    def answer(self) -> Json | None:
        """Return the round as a plain response would have had it. None if it did not finish."""

    @abstractmethod
    def ending(self, whole: Json) -> bytes:
        """Return the end of the client's stream, given all rounds as one answer."""

    @abstractmethod
    def error_event(self, error: Json) -> bytes:
        """Spell an error as an event of a stream."""


class Dialect(ABC):
    """One API's requests, answers and errors. Its `format` knows the messages in them.

    An answer is the body of a response, and a reply is the messages that it adds to a history.
    """

    provider: str
    """As `CLAWVM_UPSTREAMS` names it."""
    path: str
    format: Format
    stream: type[Stream]
    no_tools: Any
    """The `tool_choice` that makes the model answer."""

    @abstractmethod
    def url(self, base: str, path: str) -> str:
        """Return where the provider's SDK would send a request that came to our `path`."""

    def unfitted(self, body: Json, headers: Mapping[str, str]) -> str | None:
        """Name the field for which a request must pass as it is, if there is one."""
        return None

    def checked(self, body: Json) -> Json:
        """Return the body if it has a history to fit."""
        key = self.format.messages_key
        if not isinstance(body.get(key), list) or not body[key]:
            raise InvalidInputError(f"{key} must be a list of at least one message.")
        return body

    @abstractmethod
    def prepared(self, body: Json) -> Json:
        """Return the request as it is to be fitted."""

    def with_usage(self, body: Json) -> Json:
        """Return the request, made to ask for its usage if it would not be told."""
        return body

    def allows_rounds(self, body: Json) -> bool:
        """Tell whether the model can be given our tools in this request."""
        return True

    @abstractmethod
    def requires_call(self, body: Json) -> bool:
        """Tell whether `tool_choice` forbids a reply without a call."""

    @abstractmethod
    def wants_json(self, body: Json) -> bool:
        """Tell whether the reply's text must be one JSON value."""

    def completed(self, answer: Json) -> Json:
        """Return the answer, or a copy with what a server left out and a history needs."""
        return answer

    def as_asked(self, body: Json, answer: Json) -> Json:
        """Return the answer, or a copy without our additions where it repeats the request."""
        return answer

    def continuation(self, body: Json, answer: Json, ours: Collection[str]) -> Continuation | None:
        """Describe the last round, if a later request can name it in place of a history."""
        return None

    @abstractmethod
    def reply(self, answer: Json) -> list[Json]:
        """Return the messages that an answer adds to a history. They make one piece."""

    @abstractmethod
    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        """Merge the rounds into one answer, without our calls."""

    @abstractmethod
    def error(self, status: int, code: str, message: str) -> Json:
        """Spell one of our errors as the provider would."""


def summed(usages: Sequence[Any]) -> Any:
    """Add up the counts of several usages, at any depth. Of anything else the last stands."""
    given = [usage for usage in usages if usage is not None]
    if given and all(type(each) in (int, float) for each in given):
        return sum(given)
    if given and all(isinstance(each, dict) for each in given):
        keys = dict.fromkeys(key for each in given for key in each)
        return {key: summed([each.get(key) for each in given]) for key in keys}
    if given and all(isinstance(each, list) for each in given):
        return [item for each in given for item in each]
    return given[-1] if given else None
