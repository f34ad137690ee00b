"""What the rest of ClawVM knows of a provider's messages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from clawvm.core.pages import Role
from clawvm.core.texts import to_json

Json = dict[str, Any]
Count = Callable[[str], int]

MESSAGE_TOKENS = 4
CALL_TOKENS = 3
REQUEST_TOKENS = 3


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Media(NamedTuple):
    kind: str
    tokens: int


class View(NamedTuple):
    """A message without its provider's spelling."""

    role: Role
    text: str
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    media: tuple[Media, ...] = ()
    unknown_blocks: str = ""
    unknown_fields: str = ""
    """Both as JSON. They are passed on, and counted as text."""

    @property
    def images(self) -> int:
        return sum(item.kind == "image" for item in self.media)

    def tokens(self, count: Count) -> int:
        tokens = MESSAGE_TOKENS + (count(self.text) if self.text else 0)
        for call in self.calls:
            tokens += CALL_TOKENS + count(call.name) + count(call.arguments)
        for item in self.media:
            tokens += item.tokens
        for unknown in (self.unknown_blocks, self.unknown_fields):
            tokens += count(unknown) if unknown else 0
        return tokens


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Json


class Format(ABC):
    """No method changes its arguments, except `mark`."""

    name: str

    @abstractmethod
    def check(self, message: Any) -> None:
        """Raise `InvalidInputError` if the message is malformed."""

    @abstractmethod
    def view(self, message: Json) -> View: ...

    @abstractmethod
    def identity(self, message: Json) -> Any:
        """The same value for every spelling of an outgoing message."""

    @abstractmethod
    def outgoing(self, message: Json) -> tuple[Json, list[tuple[int, Json]]]:
        """The message as a provider accepts it, and the cache marks that were taken off it."""

    @abstractmethod
    def mark(self, message: Json, block: int, value: Json) -> None:
        """Put a cache mark back."""

    @abstractmethod
    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        """The message with other text and call arguments, and without media."""

    @abstractmethod
    def bare(self, view: View) -> Json:
        """A message with this role, text, calls and call id, and nothing else."""

    @abstractmethod
    def attachment(self, label: str, message: Json) -> Json:
        """A user message that shows the media of `message`."""

    @abstractmethod
    def tool_name(self, tool: Json) -> str | None: ...

    @abstractmethod
    def declare(self, spec: ToolSpec) -> Json: ...

    def count(self, message: Json, count: Count) -> int:
        return self.view(message).tokens(count)

    def count_tools(self, tools: Sequence[Json], count: Count) -> int:
        return count(to_json(tools)) if tools else 0
