"""What every reader of a harness's log takes and gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.formats.messages import accept_all

T = TypeVar("T")

_NOUNS: dict[type, str] = {str: "a string", dict: "an object", list: "a list", int: "a number"}


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """A point at which the harness cut down what its model saw."""

    line: int
    at: int
    """How many messages came before it."""
    kept: range = range(0)
    """The positions of the messages that it spared."""
    added: Sequence[Json] = ()
    """What it put in place of the others: its summary, and whatever it restored."""
    cleared: frozenset[str] = frozenset()
    """The calls whose results it emptied, among the messages that it spared."""
    readable: bool = True
    """False if the summary is encrypted, or is not in the log."""


@dataclass(kw_only=True)
class HarnessLog:
    format: str
    id: str | None = None
    system: str | None = None
    messages: list[Json] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    models: dict[int, str] = field(default_factory=dict)
    """The model in use at a message's position, wherever the log names it."""
    unknown: Counter[str] = field(default_factory=Counter)
    """Records of a kind that the reader does not know, by kind."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Records of messages that are no part of the conversation as it ended, by reason."""
    warnings: list[str] = field(default_factory=list)


class Record(NamedTuple):
    """An object in a log. Whatever is wrong with it is reported at its line."""

    line: int
    fields: Json

    def get(self, name: str, kind: type[T]) -> T | None:
        return None if self.fields.get(name) is None else self.need(name, kind)

    def need(self, name: str, kind: type[T]) -> T:
        value = self.fields.get(name)
        if not isinstance(value, kind):
            raise self.error(f'"{name}" must be {_NOUNS[kind]}')
        return value

    def child(self, name: str) -> Record:
        return Record(self.line, self.need(name, dict))

    def optional_child(self, name: str) -> Record:
        return Record(self.line, self.get(name, dict) or {})

    def children(self, name: str) -> list[Record]:
        items = self.need(name, list)
        if not all(isinstance(item, dict) for item in items):
            raise self.error(f'"{name}" must be a list of objects')
        return [Record(self.line, item) for item in items]

    def blocks(self, name: str = "content") -> list[Record]:
        """Content as blocks, also where it is written as a string."""
        if isinstance(text := self.fields.get(name), str):
            return [Record(self.line, {"type": "text", "text": text})]
        return self.children(name)

    @property
    def kind(self) -> str:
        return self.need("type", str)

    @property
    def model(self) -> str:
        """The model that it names, or "". Only prices depend on it, so an odd name is no error."""
        name = self.fields.get("model")
        is_name = isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME_CHARS
        return str(name) if is_name else ""

    def checked(self, format: str, message: Json) -> Json:
        """A message made of this record, if its provider's format allows it."""
        try:
            accept_all(get_format(format), [message])
        except InvalidInputError as error:
            problem = str(error).replace("Message 0", "the message", 1)
            raise InvalidInputError(problem, code=error.code, line=self.line) from None
        return message

    def error(self, problem: str) -> InvalidInputError:
        return InvalidInputError(problem, line=self.line)


def records_of(values_by_line: dict[int, Any]) -> list[Record]:
    for line, value in values_by_line.items():
        if not isinstance(value, dict):
            raise InvalidInputError("a record of a log must be an object", line=line)
    return [Record(line, value) for line, value in values_by_line.items()]
