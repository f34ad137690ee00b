"""Reads a model's calls to `memory_write`, and takes other people's text out of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from clawvm.core.texts import to_json
from clawvm.engine.personal.own_text import OwnText
from clawvm.formats.base import Call, Format
from clawvm.formats.messages import Message
from clawvm.text.lines import parse_arguments
from clawvm.tools.calls import arguments_of
from clawvm.turn.own_tools import MEMORY_WRITE

Memories = Mapping[str, Mapping[str, OwnText]]
"""The pages that a session sees, by scope."""

WITHHELD = "[left out, as it may be someone else's]"


def contents_written(message: Message) -> list[Any]:
    """List what a message's calls asked to write, both as given and as an object."""
    given = [arguments_of(call).get("content") for call in message.view.calls if _writes(call)]
    return [*given, *map(_as_object, given)]


def without_others_text(message: Message, format: Format, memories: Memories) -> Message:
    """Return a message whose writes hold only what they add. It is the same one if they did."""
    calls = message.view.calls
    arguments = [_own_arguments(c, memories) if _writes(c) else c.arguments for c in calls]
    if arguments == [call.arguments for call in calls]:
        return message
    return Message(format, format.rewritten(message.original, message.view.text, arguments))


def _own_arguments(call: Call, memories: Memories) -> str:
    if not (given := arguments_of(call)):  # It was cut off, so its page is not known.
        return to_json({"content": WITHHELD}) if "shared" in call.arguments else call.arguments
    content = given.get("content")
    for page in _targets(given, memories) if content else ():
        whole = _as_object(content) if page.row.is_object else content
        if (own := page.of_attempt(given.get("op"), whole)) != whole:
            content = WITHHELD if own is None else own
    same = content == given.get("content")
    return call.arguments if same else to_json(given | {"content": content})


def _targets(given: Mapping[str, Any], memories: Memories) -> list[OwnText]:
    """List the pages that a call may mean, since a model need not name the scope."""
    name = str(given.get("page"))
    return [
        pages[page]
        for scope, pages in memories.items()
        if given.get("scope") in (None, "", scope)
        if (page := name.removeprefix(f"{scope}:")) in pages
        if scope != "shared" or given.get("scope") or page != name
    ]


def _writes(call: Call) -> bool:
    return call.name.endswith(MEMORY_WRITE.name)  # MCP clients add a prefix.


def _as_object(content: Any) -> Any:
    return (isinstance(content, str) and parse_arguments(content)) or content
