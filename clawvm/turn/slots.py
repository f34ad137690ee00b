"""The tools and the leading system messages: versioned slots, outside the history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import SlotSet
from clawvm.core.layout import TOOLS_PAGE, CacheMark, Load, total
from clawvm.core.texts import encode_text
from clawvm.formats.base import APART, MARK, OURS, Json
from clawvm.formats.content import check_mark, without
from clawvm.formats.messages import MAX_MESSAGE_BYTES, Message
from clawvm.formats.plain import copier, plain, valid_unicode
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.settings import Settings


class Tools:
    """The tools of a request: the caller's, then ours."""

    def __init__(
        self, outgoing: list[Json], source: Any = None, marks: Sequence[CacheMark] = ()
    ) -> None:
        self.outgoing, self.source, self.marks = outgoing, source, marks
        self.copy = copier(outgoing)


def accept_tools(settings: Settings, tools: Any, known: Tools | None) -> Tools:
    if known and known.source == (tools, settings.own_tools, settings.format):
        return known
    if not isinstance(tools, list | tuple | None):
        raise InvalidInputError(f"tools must be a list, not {type(tools).__name__}.")
    format = settings.format
    ours = {spec.name: format.declare(spec) for spec in settings.own_tools}
    given, marks = [], []
    theirs: list[Json] = []
    for index, tool in enumerate(tools or ()):
        try:
            given.append(tool := plain(tool))
            if not isinstance(tool, dict):
                raise InvalidInputError("it is not an object")
            check_mark(tool)
            name, mark, tool = format.tool_name(tool), tool.get(MARK), without(tool, MARK)
            # A harness that keeps `prompt.tools` sends ours back.
            if name not in ours:
                if isinstance(mark, dict):
                    marks.append(CacheMark(TOOLS_PAGE, len(theirs), mark))
                theirs.append(valid_unicode(tool))
            elif tool != ours[name]:
                raise InvalidInputError(f"{name} is ClawVM's. Rename it or set memory_tools=False")
        except InvalidInputError as error:
            problem = f"Tool {index} is invalid: {error}."
            raise InvalidInputError(problem, code=error.code, index=index) from None
    if len(encode_text(theirs)) > MAX_MESSAGE_BYTES:
        raise InvalidInputError(f"tools is over {MAX_MESSAGE_BYTES >> 20} MB.", code="TOO_LARGE")
    source = None if tools is None else given, settings.own_tools, format
    return Tools([*theirs, *ours.values()], source, marks)


class Slots:
    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._set: dict[str, tuple[int, Any]] = {}
        pages.draft.when_settled.append(lambda: pages.cache.slots.update(self._set))

    def system(self, version: int | None = None) -> Sequence[Message]:
        messages: Sequence[Message] = self._value("system", version) or ()
        return messages

    def system_messages(self) -> list[Message]:
        """Those that came among the messages, and not as `system=`."""
        return [message for message in self.system() if message.original.get(OURS) != APART]

    def tools(self, version: int | None = None) -> Tools:
        tools: Tools = self._value("tools", version) or Tools([])
        return tools

    def version(self, name: Literal["system", "tools"]) -> int:
        slot: SlotSet | None = getattr(self._pages.transcript, name)
        return slot.version if slot else 0

    def loads(self) -> dict[str, Load]:
        transcript = self._pages.transcript
        return {slot.slot: slot.load for slot in (transcript.system, transcript.tools) if slot}

    def holds(self, messages: Sequence[Message]) -> bool:
        return [m.fingerprint for m in messages] == [m.fingerprint for m in self.system()]

    def set_system(self, messages: Sequence[Message]) -> None:
        if not self.holds(messages) or self._counted_otherwise(self._pages.transcript.system):
            load = total(message.load(self._pages.count) for message in messages)
            self._replace("system", load, messages, [message.original for message in messages])

    def set_tools(self, tools: Tools) -> None:
        pages, current = self._pages, self.tools()
        pages.cache.last_tools = tools
        same = current is tools or current.outgoing == tools.outgoing
        if not same or self._counted_otherwise(pages.transcript.tools):
            tokens = pages.format.count_tools(tools.outgoing, pages.count)
            load = Load(tokens, len(encode_text(tools.outgoing)))
            self._replace("tools", load, tools, tools.outgoing)

    def _counted_otherwise(self, slot: SlotSet | None) -> bool:
        return slot is not None and slot.counter != self._pages.count.name

    def _replace(
        self, name: Literal["system", "tools"], load: Load, value: Any, stored: Any
    ) -> None:
        pages, version = self._pages, self.version(name) + 1
        pages.change(SlotSet(slot=name, version=version, load=load, counter=pages.count.name))
        pages.draft.put(refs.slot(name, version), stored)
        self._set[name] = version, value

    def _value(self, name: Literal["system", "tools"], version: int | None) -> Any:
        pages = self._pages
        version = self.version(name) if version is None else version
        for known in (self._set, pages.cache.slots):
            if name in known and known[name][0] == version:
                return known[name][1]
        stored = pages.draft.text(refs.slot(name, version)) if version else None
        if stored is None:
            return None
        value = Tools(stored) if name == "tools" else [Message(pages.format, m) for m in stored]
        pages.cache.slots[name] = version, value
        return value
