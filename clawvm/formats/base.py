"""Defines the interface through which the rest of ClawVM sees a provider's messages."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Edit, Footprint
from clawvm.core.pages import Role
from clawvm.core.texts import to_json
from clawvm.formats import deferred
from clawvm.formats.plain import copier
from clawvm.formats.providers import ANTHROPIC, OPENAI, PROFILES

if TYPE_CHECKING:
    from clawvm.formats.messages import Message

Json = dict[str, Any]
Count = Callable[[str], int]
Marks = list[tuple[int, Json]]
"""Cache marks, each with the content block that carried it, or -1 for the message."""

MARK, BREAKPOINT = ANTHROPIC.cache_mark, OPENAI.cache_mark
OURS = "_clawvm"
"""The field in which a stored piece says how it fits into the caller's messages."""
APART = "apart"
"""Its value on a piece of `system=`."""
SPACER = "[ClawVM: continue]"
"""Stands between messages whose roles would clash. No layout stores it, so it cannot change."""

JOINT = "\n\n"
"""What stands between two texts that are joined in one message."""

MESSAGE_TOKENS = 4
CALL_TOKENS = 3
REQUEST_TOKENS = 3


class Call(NamedTuple):
    """A tool call, with its arguments as text."""

    id: str
    name: str
    arguments: str
    kind: str = ""
    """The provider's type of call, where each type has its own type of result."""
    caller: str = ""
    """The id of the provider's program that made it."""
    is_async: bool = False
    """The model goes on without its result, which may come any number of messages later."""


class Thought(NamedTuple):
    """A piece of a model's thinking or reasoning."""

    text: str
    hidden_tokens: int
    """An estimate of what the provider decrypts from it, which includes the text."""


class Media(NamedTuple):
    """An image, file or audio clip in a message. It is read only when it has to be counted."""

    kind: str
    estimate: Callable[..., int]
    arguments: tuple[Any, ...]

    @property
    def tokens(self) -> int:
        return self.estimate(*self.arguments)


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
    thinking: tuple[Thought, ...] = ()
    """Signed, and so valid only after the very request that it answered."""
    reasoning: tuple[Thought, ...] = ()
    """Valid wherever its message is."""
    call_kind: str = ""
    """The `kind` of the call that it answers."""
    failed: bool = False
    """It is a result that says that its call failed."""
    aside: bool = False
    """It has the user's role, but is the harness speaking."""
    programs: tuple[str, ...] = ()
    """The ids of the provider's programs that it starts, carries on or ends."""
    loads: tuple[str, ...] = ()
    """The names of the deferred tools that it brings into the model's context."""

    @property
    def images(self) -> int:
        return sum(item.kind == "image" for item in self.media) if self.media else 0

    def tokens(self, count: Count) -> int:
        tokens = MESSAGE_TOKENS + (count(self.text) if self.text else 0)
        for call in self.calls:
            tokens += CALL_TOKENS + count(call.name) + count(call.arguments)
        for item in self.media:
            tokens += item.tokens
        for thought in self.thinking + self.reasoning:
            tokens += max(count(thought.text), thought.hidden_tokens)
        for unknown in (self.unknown_blocks, self.unknown_fields):
            tokens += count(unknown) if unknown else 0
        return tokens


class ToolSpec(NamedTuple):
    """A tool's definition, in no provider's format."""

    name: str
    description: str
    parameters: Json


class OrdinaryMessage(NamedTuple):
    """The result of reading a message that needs no splitting and no repair."""

    original: Json
    """A checked copy, which goes out as it is."""
    view: View
    identity: Any
    copy: Callable[[], Json]


class Format(ABC):
    """One provider's message format.

    A provider's messages are split into pieces, one for each page, and joined for a request. From
    `view` on, a message is such a piece. Only `mark`, `join` and `request` change their arguments.
    """

    name: str
    messages_key = "messages"
    system_key = ""
    """The request's field for system text that is sent apart from the messages."""
    call_id: re.Pattern[str] | None = None
    """What a call's id must match, if it must also be unique in a request."""
    most_marks = 0
    """The limit on cache marks, for a provider that caches only where it is told to."""
    framing = Footprint(REQUEST_TOKENS, 32)
    text_type = "text"
    """The type of a block of text in a user or system message."""
    system_is_blocks = False
    """All leading system pieces go out as the blocks of one field."""
    results_are_users = False
    """Results go out in a user message, which can hold text after them."""
    has_spacers = False
    """`request` itself fills the gaps around a later system message."""
    summary_hides_earlier = False
    """The provider ignores all that comes before its own summary of the conversation."""

    @abstractmethod
    def check(self, message: Any) -> None:
        """Raise `InvalidInputError` if the message is malformed."""

    def read_ordinary(self, given: Any) -> OrdinaryMessage | None:
        """Read a message of the commonest shapes in one walk, or return None."""
        return None

    def split(self, messages: Sequence[Json]) -> Iterator[tuple[int, Json]]:
        """Yield each piece, with the index of the first message that it comes from."""
        return enumerate(messages)

    def reply_length(self, messages: Sequence[Any], at: int) -> int:
        """Count the messages of the reply that starts here, or 0. They may not be checked yet."""
        return int(isinstance(messages[at], dict) and messages[at].get("role") == "assistant")

    def merged(self, piece: Json, following: Json) -> Json | None:
        """Return the two as one piece, if they would have been one had they arrived together."""
        return None

    def added_to(self, start: Json, piece: Json) -> Json | None:
        """Return what `merged` would have to add to `start` to make this piece, or None."""
        return None

    def join(self, pieces: Sequence[Json]) -> list[Json]:
        """Put pieces back together as the messages that they were split from."""
        return list(pieces)

    def with_contents(self, message: Json, contents: Sequence[Any]) -> Json:
        """Return a user or system message with these contents, in order, in place of its own."""
        if all(isinstance(content, str) for content in contents):
            return message | {"content": JOINT.join(contents)}
        blocks: list[Json] = []
        for content in filter(None, contents):
            is_text = isinstance(content, str)
            blocks += [{"type": self.text_type, "text": content}] if is_text else content
        return message | {"content": blocks}

    def after_results(self, message: Json) -> Json:
        """Mark a user piece as part of the message with the results before it, if there is one."""
        return message | {OURS: True} if self.results_are_users else message

    def system_pieces(self, system: Any) -> list[Json]:
        """Check the value of `system=`, and return it as pieces."""
        if system is not None:
            raise InvalidInputError("this format takes it as a system message")
        return []

    def request(self, pieces: list[Json]) -> tuple[Any, list[Json]]:
        """Return the system text and the messages of a request."""
        return None, pieces

    def restore_credentials(
        self, sent: Sequence[Json], given: Sequence[Json], tools: Sequence[Json]
    ) -> None:
        """Put back in a request's messages the credentials that `split` took out."""
        return

    def has_summary(self, message: Json) -> bool:
        """Tell whether a piece holds the provider's own summary of the conversation so far."""
        return False

    def without_summary(self, message: Json) -> Json:
        """Return what `with_summary_first` leaves in place of the piece that held the summary."""
        return message

    def with_summary_first(self, messages: list[Json]) -> list[Json]:
        """Move the provider's summary to the start of a request, so that it hides nothing."""
        return messages

    def takes_tools(self, count: int) -> bool:
        """Tell whether a request may have this many tools."""
        profile = PROFILES.get(self.name, OPENAI)
        return not profile.most_tools or count <= profile.most_tools

    def same_in_request(
        self, before: Sequence[Message], after: Sequence[Message], same: int
    ) -> int:
        """Count how many of the `same` pieces that open both are still alike after `request`."""
        return same

    def messages_of(self, reply: Any) -> Any:
        """Return the messages in a provider's reply."""
        return [reply]

    @abstractmethod
    def view(self, message: Json) -> View:
        """Return what a message says, without its provider's spelling."""

    @abstractmethod
    def identity(self, message: Json) -> Any:
        """Return the same value for every spelling of an outgoing message."""

    @abstractmethod
    def outgoing(self, message: Json) -> tuple[Json, Marks]:
        """Return the message as a provider accepts it, and the cache marks taken off it."""

    def refuses_mark(self, holder: Json) -> bool:
        """Tell whether the provider may refuse a cache mark on this message or tool."""
        return False

    def mark(self, message: Json, block: int, value: Json) -> None:
        """Put a cache mark back."""
        message[MARK] = value

    @abstractmethod
    def edited(self, message: Json, edit: Edit) -> Json:
        """Return the message with other call ids or without its thinking, as `edit` says."""

    @abstractmethod
    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        """Return the message with other text and call arguments, and without media.

        Every other field and block stays as it is, and where it is.
        """

    @abstractmethod
    def bare(self, view: View) -> Json:
        """Return a message with this role, text, calls and call id, and nothing else."""

    @abstractmethod
    def attachment(self, label: str, message: Json) -> Json:
        """Return a user message that shows the media of `message`."""

    @abstractmethod
    def tool_name(self, tool: Json) -> str | None:
        """Return the name in a tool's definition, if it has one."""

    @abstractmethod
    def declare(self, spec: ToolSpec) -> Json:
        """Write a tool's definition in this format."""

    def copier(self, message: Json) -> Callable[[], Json]:
        """Return a function that makes copies of the message."""
        return copier(message)

    def result(self, call: Call, text: str, *, failed: bool = False) -> Json:
        """Make the message that answers a call with this text."""
        return self.bare(View("tool", text, answers=call.id, call_kind=call.kind, failed=failed))

    def count(self, message: Json, count: Count) -> int:
        return self.view(message).tokens(count)

    def count_tools(self, tools: Sequence[Json], count: Count) -> int:
        """Count the tools that the model sees before it has loaded any."""
        return count(to_json(shown)) if (shown := deferred.in_context(tools)) else 0

    def count_loaded(self, names: Sequence[str], tools: Sequence[Json], count: Count) -> int:
        """Count the definitions of the deferred tools that have these names."""
        wanted, waiting = set(names), filter(deferred.is_deferred, tools)
        # An adapter passes on a tool that is already in its provider's spelling.
        loaded = [
            tool for tool in waiting if (self.tool_name(tool) or str(tool.get("name"))) in wanted
        ]
        return count(to_json(loaded)) if loaded else 0
