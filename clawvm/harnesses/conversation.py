"""Anthropic messages, put together from a log that spreads each over several records."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from clawvm.formats.base import Json
from clawvm.harnesses.logs import Record

FORMAT = "anthropic"


class _Entry(NamedTuple):
    line: int
    message: Json
    results: list[Json]
    model: str = ""


class AnthropicLogBuilder:
    """Takes records in the order of their lines. A result goes straight after its call."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._replies: dict[int, _Entry] = {}
        self._callers: dict[str, _Entry] = {}

    def add_user(self, record: Record, content: str | list[Json]) -> None:
        """Tool results, or words, or both."""
        record.checked(FORMAT, {"role": "user", "content": content})
        if isinstance(content, list):
            content = [block for block in content if not self._answer(block)]
        if content:
            self._entries.append(_Entry(record.line, {"role": "user", "content": content}, []))

    def add_reply(self, record: Record, blocks: list[Json], reply: int, model: str) -> None:
        """Records with the same `reply` are parts of one message."""
        if not blocks:
            return
        record.checked(FORMAT, {"role": "assistant", "content": blocks})
        if reply not in self._replies:
            message = {"role": "assistant", "content": []}
            self._replies[reply] = _Entry(record.line, message, [], model)
            self._entries.append(self._replies[reply])
        entry = self._replies[reply]
        entry.message["content"] += blocks
        self._callers.update((b["id"], entry) for b in blocks if b["type"] == "tool_use")

    def finish(self) -> LoggedMessages:
        messages: list[Json] = []
        lines, models = [], {}
        for line, message, results, model in self._entries:
            if model:
                models[len(messages)] = model
            unit = [message, {"role": "user", "content": results}] if results else [message]
            messages += unit
            lines += [line] * len(unit)
        return LoggedMessages(messages, lines, models)

    def _answer(self, block: Json) -> bool:
        is_result = block["type"] == "tool_result"
        if caller := is_result and self._callers.pop(block["tool_use_id"], None):
            caller.results.append(block)
        return bool(caller)


class LoggedMessages(NamedTuple):
    messages: list[Json]
    lines: list[int]
    models: dict[int, str]

    def before(self, line: int) -> int:
        """How many messages begin before that line."""
        return bisect_left(self.lines, line)


def said(text: str) -> Json:
    return {"role": "user", "content": text}
