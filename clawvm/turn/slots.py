"""Keeps the tools, the leading system messages and the trailer in versioned slots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from clawvm.core.effort import expect_work_on
from clawvm.core.errors import InvalidInputError
from clawvm.core.events import Slot, SlotSet
from clawvm.core.layout import TOOLS_PAGE, CacheMark, Footprint, total
from clawvm.core.texts import encode_text
from clawvm.formats.base import APART, MARK, OURS, Json
from clawvm.formats.content import check_mark, without
from clawvm.formats.credentials import redacted
from clawvm.formats.messages import MAX_MESSAGE_BYTES, MAX_TOOLS, Message, require_at_most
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
        self.crowd_ours_out = False
        """Ours are left out, as with them there would be more than a provider takes."""
        self.copy = copier(outgoing)
        self._footprint: Footprint | None = None

    @cached_property
    def stored(self) -> Tools:
        """The same tools with no credentials."""
        return Tools(redacted(self.outgoing))

    @cached_property
    def has_credentials(self) -> bool:
        return self.stored.outgoing != self.outgoing

    def footprint(self, pages: Pages) -> Footprint:
        """Return what the tools take of a request's limits.

        It is cached: the tools belong to one client, and so to one counter.
        """
        if self._footprint is None:
            tokens = pages.format.count_tools(self.outgoing, pages.count)
            self._footprint = Footprint(tokens, len(encode_text(self.outgoing)))
        return self._footprint


class _SlotCache(dict[str, tuple[int, Any]]):
    """Each slot's version that was used last, with its value."""


class _WithoutCredentials(set[int]):
    """The versions of the tools up to which this process has looked for some, and found none."""


def accept_tools(settings: Settings, tools: Any, known: Tools | None) -> Tools:
    """Check and copy the caller's tools and add ours, or return `known` if they are the same."""
    if known and known.source == (tools, settings.own_tools, settings.format):
        return known
    if not isinstance(tools, list | tuple | None):
        raise InvalidInputError(f"tools must be a list, not {type(tools).__name__}.")
    require_at_most(MAX_TOOLS, len(tools or ()), "tools")
    expect_work_on(tools)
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
    crowded = bool(ours) and not format.takes_tools(len(theirs) + len(ours))
    accepted = Tools(theirs if crowded else [*theirs, *ours.values()], source, marks)
    accepted.crowd_ours_out = crowded
    return accepted


class Slots:
    """A decision's access to a session's slots."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._set: dict[str, tuple[int, Any]] = {}
        self._given: Tools | None = None
        """This call's tools, if they hold credentials."""
        self._cache = pages.caches.of(_SlotCache)
        self.trailer_sent = 0
        """The version of the trailer that ends this turn's request, if one does."""

    def system(self, version: int | None = None) -> Sequence[Message]:
        messages: Sequence[Message] = self._value("system", version) or ()
        return messages

    def trailer(self, version: int | None = None) -> Message | None:
        messages: Sequence[Message] = self._value("trailer", version) or ()
        return messages[0] if messages else None

    def unread(self) -> list[str]:
        """List the current slots' texts that are not cached."""
        stored = self._pages.stored
        slots = filter(None, (stored.system, stored.tools, stored.trailer))
        cached = {(name, version) for name, (version, _) in self._cache.items()}
        return [refs.slot(s.slot, s.version) for s in slots if (s.slot, s.version) not in cached]

    def system_messages(self) -> list[Message]:
        """Return the system messages that came among the messages, and not as `system=`."""
        return [message for message in self.system() if message.original.get(OURS) != APART]

    def tools(self, version: int | None = None) -> Tools:
        """Return the tools as they are stored, with no credentials."""
        tools: Tools = self._value("tools", version) or Tools([])
        return tools

    def tools_to_send(self, version: int) -> Tools:
        """Return the tools for a request, with credentials only if this call gave them."""
        return self._given or self.tools(version)

    def version(self, name: Slot) -> int:
        slot: SlotSet | None = getattr(self._pages.transcript, name)
        return slot.version if slot else 0

    def footprints(self) -> dict[str, Footprint]:
        transcript = self._pages.transcript
        footprints: dict[str, Footprint] = {
            s.slot: s.load for s in (transcript.system, transcript.tools) if s
        }
        if self.trailer_sent and transcript.trailer:
            footprints["trailer"] = transcript.trailer.load
        if self._given:
            # The request must fit with this call's credentials, whatever their length.
            footprints["tools"] = self._given.footprint(self._pages)
        return footprints

    def holds(self, messages: Sequence[Message]) -> bool:
        """Tell whether these are the current system messages."""
        return [m.fingerprint for m in messages] == [m.fingerprint for m in self.system()]

    def set_system(self, messages: Sequence[Message]) -> None:
        if not self.holds(messages) or self._counted_otherwise(self._pages.transcript.system):
            footprint = total(message.footprint(self._pages.count) for message in messages)
            self._replace("system", footprint, messages, [message.original for message in messages])

    def set_trailer(self, message: Message | None) -> None:
        if message is None:
            return
        pages, known = self._pages, self.trailer()
        same = known is not None and known.outgoing == message.outgoing
        if not same or self._counted_otherwise(pages.transcript.trailer):
            self._replace("trailer", pages.measure(message), [message], [message.original])
        self.trailer_sent = self.version("trailer")

    def set_tools(self, tools: Tools) -> None:
        pages, current = self._pages, self.tools()
        stored = tools.stored
        self._given = tools if tools.has_credentials else None
        self._redact_earlier_tools()
        same = current is stored or current.outgoing == stored.outgoing
        if not same or self._counted_otherwise(pages.transcript.tools):
            self._replace("tools", stored.footprint(pages), stored, stored.outgoing)

    def _redact_earlier_tools(self) -> None:
        """Overwrite the credentials that release 0.1.0 stored."""
        draft, slot = self._pages.draft, self._pages.transcript.tools
        if not slot or slot.redacted or slot.version in draft.caches.of(_WithoutCredentials):
            return
        names = [refs.slot("tools", version) for version in range(1, slot.version + 1)]
        draft.require(names)
        clean = {name: redacted(draft.text(name)) for name in names}
        if changed := [name for name in names if clean[name] != draft.text(name)]:
            for name in changed:
                draft.put(name, clean[name])
            self._pages.changes.emit_exclusive(replace(slot, redacted=True))
        else:
            draft.caches.of(_WithoutCredentials).add(slot.version)

    def _counted_otherwise(self, slot: SlotSet | None) -> bool:
        return slot is not None and slot.counter != self._pages.count.name

    def _replace(self, name: Slot, footprint: Footprint, value: Any, stored: Any) -> None:
        pages, version = self._pages, self.version(name) + 1
        slot = SlotSet(slot=name, version=version, load=footprint, counter=pages.count.name)
        pages.changes.emit_exclusive(replace(slot, redacted=name == "tools"))
        pages.draft.put(refs.slot(name, version), stored)
        self._set[name] = version, value
        pages.draft.when_settled.append(lambda: self._cache.update(self._set))

    def _value(self, name: Slot, version: int | None) -> Any:
        pages = self._pages
        version = self.version(name) if version is None else version
        for known in (self._set, self._cache):
            if name in known and known[name][0] == version:
                return known[name][1]
        stored = pages.draft.text(refs.slot(name, version)) if version else None
        if stored is None:
            return None
        value: Any
        if name == "tools":
            value = Tools(redacted(stored))
        else:
            value = [Message(pages.format, message) for message in stored]
        self._cache[name] = version, value
        return value
