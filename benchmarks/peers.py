"""Other ways to fit a transcript's requests to a budget, all with ClawVM's token counts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages

from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import request_ends
from clawvm.text.tokens import get_counter

Messages = list[View]

WINDOW_REFILL = 0.6
CLEARED = "[cleared]"


class Peers:
    """Each strategy yields every request in turn, as views, which all formats have."""

    def __init__(self, transcript: RecordedSession) -> None:
        format, counter = get_format(transcript.format), get_counter(None)
        self._messages = [piece.view for piece in transcript.pieces]
        self._ends = list(map(transcript.pieces_before, request_ends(transcript)))
        self._tool_tokens = format.count_tools(transcript.tools, counter)
        self._roles = [view.role for view in self._messages]
        self._sizes = [view.tokens(counter) for view in self._messages]
        self._cleared = [
            view._replace(text=CLEARED, media=(), unknown_blocks="") for view in self._messages
        ]
        self._cleared_sizes = [view.tokens(counter) for view in self._cleared]
        # LangChain chooses by role and size alone, so it gets stand-ins that name their message.
        self._stand_ins: list[Any] = convert_to_messages(map(self._stand_in, range(len(self))))

    def __len__(self) -> int:
        return len(self._messages)

    def trim(self, budget: int) -> Iterator[Messages]:
        """LangChain's `trim_messages`: the system message and as much of the tail as fits."""
        return (self._trimmed(self._stand_ins[:end], budget) for end in self._ends)

    def clear(self, budget: int) -> Iterator[Messages]:
        """LangChain's `ClearToolUsesEdit`, then `trim_messages` if that is not enough."""
        edit = ClearToolUsesEdit(trigger=budget - self._tool_tokens, placeholder=CLEARED)
        history: list[Any] = []
        for end in self._ends:
            # Once over the trigger a history stays over it, so what was cleared need not be redone.
            history += self._stand_ins[len(history) : end]
            if sum(self._sizes[:end]) > edit.trigger:
                edit.apply(history, count_tokens=lambda _: edit.trigger + 1)
            yield self._trimmed(history, budget)

    def window(self, budget: int) -> Iterator[Messages]:
        """When full, drop old messages down to 60% at once, so that the cache holds for a while."""
        before, roles, start = list(accumulate(self._sizes, initial=0)), self._roles, 0
        for end in self._ends:
            floors = [index for index in range(end) if roles[index] == "system"]
            floors += [index for index in range(end) if roles[index] == "user"][-1:]
            limit: float = budget
            for cut in range(start, end):
                if roles[cut] == "tool":
                    continue
                start, held = cut, sorted(index for index in floors if index < cut)
                fixed = self._tool_tokens + sum(self._sizes[index] for index in held)
                if fixed + before[end] - before[cut] <= limit:
                    break
                limit = budget * WINDOW_REFILL
            held = sorted(index for index in floors if index < start)
            yield [self._messages[index] for index in held] + self._messages[start:end]

    def _stand_in(self, index: int) -> dict[str, Any]:
        message = self._messages[index]
        calls = [{"id": call.id, "name": "tool", "args": {}} for call in message.calls]
        fields = {"tool_call_id": message.answers, "tool_calls": calls}
        plain = {"role": self._roles[index], "content": "", "id": str(index)}
        return plain | {key: value for key, value in fields.items() if value}

    def _trimmed(self, history: list[BaseMessage], budget: int) -> Messages:
        kept = trim_messages(
            history,
            max_tokens=budget - self._tool_tokens,
            token_counter=self._count,
            include_system=True,
            start_on=("human", "ai"),
        )
        return [(self._cleared if m.content else self._messages)[int(m.id or 0)] for m in kept]

    def _count(self, messages: Iterable[BaseMessage]) -> int:
        whole, cleared = self._sizes, self._cleared_sizes
        return sum((cleared if m.content else whole)[int(m.id or 0)] for m in messages)
