"""Time per turn: `assemble`, with its commit to Redis, beside LangChain's `trim_messages`."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages

from clawvm import ClawVM
from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.harnesses.transcripts import Transcript
from clawvm.replay.runner import request_ends
from clawvm.text.tokens import get_counter

BUDGET = 32_000

Messages = list[dict[str, Any]]


class Trimmer:
    """`trim_messages` at its fastest: each message is converted and counted exactly once."""

    def __init__(self, transcript: Transcript) -> None:
        self._format, self._counter = get_format(transcript.format), get_counter(None)
        self._room = BUDGET - self._format.count_tools(transcript.tools, self._counter)
        self._transcript = transcript
        self._converted: list[BaseMessage] = []
        self._sizes: dict[str | None, int] = {}

    def __call__(self, history: Messages) -> list[BaseMessage]:
        pieces, end = self._transcript.pieces, self._transcript.pieces_before(len(history))
        for piece in pieces[len(self._converted) : end]:
            key = str(len(self._converted))
            self._sizes[key] = self._format.count(piece.message, self._counter)
            self._converted += convert_to_messages([_as_chat(piece.view) | {"id": key}])
        return trim_messages(
            self._converted,
            max_tokens=self._room,
            token_counter=self._count,
            include_system=True,
            start_on=("human", "ai"),
        )

    def _count(self, messages: list[BaseMessage]) -> int:
        return sum(self._sizes[message.id] for message in messages)


def _as_chat(view: View) -> dict[str, Any]:
    """LangChain parses arguments as JSON, which those of a custom tool are not."""
    calls = [
        call._replace(arguments="{}") if call.kind == "custom_tool_call" else call
        for call in view.calls
    ]
    return get_format("openai").bare(view._replace(calls=tuple(calls)))


def milliseconds(fit: Callable[[Messages], object], transcript: Transcript) -> Iterator[float]:
    for end in request_ends(transcript):
        history = transcript.messages[:end]
        started = time.perf_counter()
        fit(history)
        yield 1000 * (time.perf_counter() - started)


def run(url: str, transcripts: Sequence[Transcript]) -> dict[str, float]:
    ours: list[float] = []
    theirs: list[float] = []
    with ClawVM(url, namespace="turn-latency") as vm:
        # Alternating by transcript spreads any drift in the machine's speed over both.
        for number, transcript in enumerate(transcripts):
            session = vm.session(str(number), budget=BUDGET, format=transcript.format)
            ours += milliseconds(
                partial(session.assemble, tools=transcript.tools, system=transcript.system),
                transcript,
            )
            theirs += milliseconds(Trimmer(transcript), transcript)
    return {
        "budget": BUDGET,
        "turns": len(ours),
        "clawvm_p50_ms": round(statistics.median(ours), 3),
        "trim_p50_ms": round(statistics.median(theirs), 3),
        "ratio": round(statistics.median(ours) / statistics.median(theirs), 2),
    }
