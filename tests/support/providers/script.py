"""What a scripted model is given, and what it may answer."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]
    """With names in lower case."""
    raw: bytes
    format: str | None = None
    """Which of `PROVIDERS` it was addressed to."""
    body: dict | None = None
    held: Sequence[dict] = ()
    """The items before its own, if it continues from a stored response."""
    tokens: int | None = None
    """The endpoint's count, after its multiplier."""
    number: int | None = None
    """How many requests reached the model before it. None if it did not."""
    status: int | None = None
    refusal: str | None = None
    abandoned: bool = False
    """Whether the client hung up before the reply ended."""


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string makes it the call of a custom tool, at OpenAI."""
    id: str | None = None

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Reply:
    text: str | None = None
    calls: Sequence[Call] = ()
    thinking: str | None = None
    """A signed thinking block, or a reasoning item with this summary. Chat has neither."""
    redacted: bool = False
    """Adds a redacted thinking block."""
    extra: Sequence[dict] = ()
    """Blocks or items in the provider's own shape, placed after the thinking."""
    stop: str | None = None
    """The stop reason of the reply, if not the usual one."""
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    """Seconds before the response begins."""
    pause: float = 0
    """Seconds between a stream's events."""
    hold: Callable[[], Awaitable] | None = None
    """Awaited after `hold_after` events of a stream, for tests that must not depend on timing."""
    hold_after: int = 1
    events: Sequence[bytes] | None = None
    """Sent as the stream instead, for what only other vendors' servers send."""
    cut_after: int | None = None
    """Drop the connection after this many events, or halfway through a plain body."""


@dataclass
class Failure:
    """An error, in the shape of the provider that was asked."""

    status: int
    message: str = "Something went wrong."
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0


def in_order(*answers):
    """A model that gives these answers, and then repeats the last."""
    return lambda request: answers[min(request.number, len(answers) - 1)]
