"""What the proxy needs to know of one provider's API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

from clawvm.formats.base import Json
from clawvm.proxy.wire import Event


class Stream(ABC):
    """Makes one stream for the client out of the streams of several rounds."""

    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        self.body, self.ours, self.wants_json = body, ours, wants_json
        self.spoken = False
        """The client has some of the reply's text."""
        self.rounds = 0
        self.failed = False
        """The provider sent an error, which has been passed on."""
        self.ended = False
        """The round's last event has come."""

    @property
    def is_final(self) -> bool:
        """Text that has been streamed cannot be taken back, and two rounds' would not be JSON."""
        return self.wants_json and self.spoken

    def begin_round(self) -> None:
        self.rounds += 1
        self.ended = False

    @abstractmethod
    def relay(self, event: Event) -> bytes:
        """What the client gets now. The events that end a stream are held back."""

    @abstractmethod
    def answer(self) -> Json | None:
        """The round as a plain response would have had it. None if it did not finish."""

    @abstractmethod
    def ending(self, whole: Json) -> bytes:
        """The end of the client's stream, given all rounds as one answer."""


class Dialect(ABC):
    name: str
    stream: type[Stream]
    no_tools: Any
    """The `tool_choice` that makes the model answer."""

    @abstractmethod
    def url(self, base: str, path: str) -> str:
        """Where the provider's SDK would send a request that came to our `path`."""

    @abstractmethod
    def prepared(self, body: Json) -> Json:
        """The request, before it is fitted."""

    def allows_rounds(self, body: Json) -> bool:
        return True

    @abstractmethod
    def requires_call(self, body: Json) -> bool:
        """Whether `tool_choice` forbids a reply without a call."""

    @abstractmethod
    def wants_json(self, body: Json) -> bool:
        """Whether the reply's text must be one JSON value."""

    def completed(self, answer: Json) -> Json:
        """The answer itself, or a copy with what the next request needs and a server left out."""
        return answer

    @abstractmethod
    def reply(self, answer: Json) -> Json:
        """An answer's message, as it goes into a history."""

    @abstractmethod
    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        """The rounds as one answer, without our calls."""

    @abstractmethod
    def error(self, status: int, code: str, message: str) -> Json: ...

    @abstractmethod
    def error_event(self, error: Json) -> bytes: ...


def summed(usages: Sequence[Any]) -> Any:
    """Counts add up, at any depth. Of anything else the last stands."""
    given = [usage for usage in usages if usage is not None]
    if given and all(type(each) in (int, float) for each in given):
        return sum(given)
    if given and all(isinstance(each, dict) for each in given):
        keys = dict.fromkeys(key for each in given for key in each)
        return {key: summed([each.get(key) for each in given]) for key in keys}
    if given and all(isinstance(each, list) for each in given):
        return [item for each in given for item in each]
    return given[-1] if given else None
