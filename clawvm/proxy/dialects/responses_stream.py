"""The streams of a request's rounds in Responses, as one stream for the client."""

from __future__ import annotations

import json
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from uuid import uuid4

from clawvm.formats.base import Json
from clawvm.formats.responses_items import call_of
from clawvm.formats.stops import discards_calls
from clawvm.proxy import wire
from clawvm.proxy.dialects.base import Stream
from clawvm.proxy.dialects.responses_output import as_asked, is_ours

_ADDED, _DONE = "response.output_item.added", "response.output_item.done"
# A client gives up on a silent connection, and reasoning can be held for minutes.
_STILL_THERE = b": waiting\n\n"


@dataclass(eq=False)
class _Item:
    """An item of one round's output."""

    value: Json
    given_index: object
    """Its place in the provider's output, if that says."""
    shown: bool | None = None
    """None until it is known whether the client gets it."""
    index: int | None = None
    """Its place in the client's output."""
    done: bool = False
    text: str = ""


class ResponsesStream(Stream):
    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        super().__init__(body, ours, wants_json)
        self._numbers, self._indices = count(), count()
        self._created: Json = {}
        self._output: dict[int, Json] = {}
        """The items that the client has had whole."""

    def begin_round(self) -> None:
        super().begin_round()
        self._items: list[_Item] = []
        self._waiting: deque[tuple[_Item, Json]] = deque()
        self._opens = not self._created
        self._last: Json = {}

    def relay(self, event: wire.ServerEvent) -> bytes:
        if self.ended or self.failed or event.data == b"[DONE]":
            return b""
        if not event.data:
            return event.raw
        data = json.loads(event.data)
        match data.get("type"):
            case "response.failed":
                self.failed = True
                return self._failed(data["response"])
            case "error" | None if data.get("type") or data.get("error"):
                self.failed = True
                # The SDK raises on the first of these, and Codex reads only the second.
                return self._event(data | {"type": "error"}) + self.error_event(data)
            case "response.completed" | "response.incomplete":
                self.ended, self._last = True, data
                self._finish_round(data["response"])
                return self._release()
            case "response.created" | "response.queued" | "response.in_progress":
                if not self._opens:
                    return b""
                self._created = as_asked(self.body, data["response"])
                self.id = self._created.get("id")
                return self._event(data | {"response": self._created})
        if not data.keys() & {"output_index", "item_id", "item"}:
            return self._event(data) if data.get("type") else event.raw
        self._take(self._find(data), data)
        return self._release() or (_STILL_THERE if self._waiting else b"")

    def answer(self) -> Json | None:
        output = [item.value for item in self._items]
        return self._last["response"] | {"output": output} if self.ended else None

    def ending(self, whole: Json) -> bytes:
        return self._event(self._last | {"response": self._as_streamed(whole)})

    def error_event(self, error: Json) -> bytes:
        inner = error.get("error") or error
        inner = inner if isinstance(inner, dict) else {"message": str(inner)}
        code = inner.get("code") or inner.get("type") or "server_error"
        return self._failed({"error": {"code": str(code), "message": inner.get("message") or ""}})

    def _failed(self, response: Json) -> bytes:
        opening = b""
        if not self._created:
            self.id = response.get("id") or f"resp_{uuid4().hex}"
            self._created = {
                "id": self.id,
                "object": "response",
                "created_at": int(time.time()),
                "status": "in_progress",
                "model": self.body.get("model"),
                "output": [],
            }
            opening = self._event({"type": "response.created", "response": self._created})
        failed = self._as_streamed(as_asked(self.body, response)) | {"status": "failed"}
        return opening + self._event({"type": "response.failed", "response": failed})

    def _as_streamed(self, response: Json) -> Json:
        output = [self._output[index] for index in sorted(self._output)]
        own = {key: self._created[key] for key in ("id", "created_at") if key in self._created}
        return self._created | response | own | {"output": output}

    def _find(self, data: Json) -> _Item | None:
        """Find the item that an event is about. Compatible servers may omit or reuse an index."""
        if data["type"] == _ADDED:
            return None
        value = data.get("item") or {"id": data.get("item_id")}
        for item in reversed(self._items):
            ids = {item.value.get("id"), item.value.get("call_id")} - {None, ""}
            if not item.done and (value.get("call_id") or value.get("id")) in ids:
                return item
        for item in reversed(self._items):
            alike = value.get("type") in (None, item.value["type"])
            if alike and not item.done and data.get("output_index") in (None, item.given_index):
                return item
        return None

    def _take(self, item: _Item | None, data: Json) -> None:
        value = data.get("item") if data["type"] in (_ADDED, _DONE) else None
        if not item:
            if not value:
                return
            self._items.append(item := _Item(value, data.get("output_index")))
            if data["type"] == _DONE:
                self._waiting.append((item, data | {"type": _ADDED}))
            self._judge(item)
        if value:
            item.value, item.done = value, data["type"] == _DONE
        self._waiting.append((item, data))
        if item.shown is None and data["type"] == "response.output_text.delta":
            item.text += data["delta"]
            if item.text.lstrip().startswith(("{", "[")):
                self._decide(item, shown=True)

    def _judge(self, item: _Item) -> None:
        """Decide on a new item, unless that depends on what follows it."""
        kind = item.value["type"]
        # A remark before a call must not become a part of the JSON.
        if not self.ours or not (kind == "reasoning" or (kind == "message" and self.wants_json)):
            self._decide(item, shown=not is_ours(item.value, self.ours))

    def _decide(self, item: _Item, *, shown: bool) -> None:
        """Decide on an item, and on the reasoning that led to it."""
        item.shown = shown
        self.spoken = self.spoken or (shown and item.value["type"] == "message")
        for before in reversed(self._items[: self._items.index(item)]):
            if before.shown is not None or before.value["type"] != "reasoning":
                break
            before.shown = shown

    def _finish_round(self, response: Json) -> None:
        """Close the items that are open or were never announced, and decide on all that wait."""
        items = self._items
        announced = {item.value["type"] for item in items}
        # Reasoning that comes only now would follow the item that it led to.
        announced |= {"reasoning"} if items else set()
        for index, value in enumerate(response.get("output") or ()):
            done = {"type": _DONE, "output_index": index, "item": value}
            if (item := self._find(done)) or value["type"] not in announced:
                self._take(item, done)
        for item in items:
            if not item.done:
                self._take(item, {"type": _DONE, "item": item.value})
        calls = [is_ours(item.value, self.ours) for item in items if call_of(item.value)]
        goes_on = bool(calls) and all(calls) and not (self.is_final or discards_calls(response))
        for item in reversed(items):
            if item.shown is None:
                self._decide(item, shown=not goes_on or item.value["type"] != "message")

    def _release(self) -> bytes:
        """Return the events that need not wait any longer, in their order."""
        events = []
        while self._waiting and self._waiting[0][0].shown is not None:
            item, data = self._waiting.popleft()
            if item.shown:
                item.index = next(self._indices) if item.index is None else item.index
                if data["type"] == _DONE:
                    self._output[item.index] = data["item"]
                events.append(self._event(data | {"output_index": item.index}))
        return b"".join(events)

    def _event(self, data: Json) -> bytes:
        return wire.event(data | {"sequence_number": next(self._numbers)}, data["type"])
