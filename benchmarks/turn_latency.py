"""Time per turn with no setting made: `assemble` beside LangChain's `trim_messages`.

ClawVM runs on its private server, which syncs every commit. The trimmer converts each message once
and tokenises each text once, and has an exact counter. Each request is read before the next one,
as a harness would send it, so neither side finds the processor's caches as it left them.
"""

from __future__ import annotations

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from unittest import mock

from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages

from clawvm import ClawVM
from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.text.tokens import get_counter

BUDGET = 32_000

Messages = list[dict[str, Any]]
Fit = Callable[[Messages, Messages], Messages]

_tokens = cache(get_counter(None))


def _text(message: dict[str, Any]) -> str:
    return str(message.get("content") or "")


def _calls(message: dict[str, Any]) -> list[dict[str, str]]:
    return [call["function"] for call in message.get("tool_calls") or ()]


def _size(message: dict[str, Any]) -> int:
    in_calls = sum(_tokens(call["name"]) + _tokens(call["arguments"]) for call in _calls(message))
    return 3 + _tokens(_text(message)) + in_calls


class Trimmer:
    def __init__(self) -> None:
        self._converted: list[BaseMessage] = []

    def __call__(self, history: Messages, tools: Messages) -> Messages:
        for index, message in list(enumerate(history))[len(self._converted) :]:
            self._converted += convert_to_messages([message | {"id": str(index)}])

        def as_given(message: BaseMessage) -> dict[str, Any]:
            given = history[int(message.id or 0)]
            return given if message.content == _text(given) else {**given, "content": message.text}

        schemas = json.dumps(tools, separators=(",", ":"), ensure_ascii=False)
        kept = trim_messages(
            list(self._converted),
            max_tokens=BUDGET - (_tokens(schemas) if tools else 0),
            token_counter=lambda messages: sum(_size(as_given(each)) for each in messages),
            include_system=True,
            start_on=("human", "ai"),
        )
        return list(map(as_given, kept))


def _as_chat(view: View) -> dict[str, Any]:
    """LangChain parses arguments as JSON, which those of a custom tool are not."""
    calls = [
        call._replace(arguments="{}") if call.kind == "custom_tool_call" else call
        for call in view.calls
    ]
    return get_format("openai").bare(view._replace(calls=tuple(calls)))


def _milliseconds(fit: Fit, transcript: RecordedSession) -> list[float]:
    messages = [_as_chat(piece.view) for piece in transcript.pieces]
    tools = transcript.tools if transcript.format == "openai" else []
    times = []
    for end, reply in enumerate(messages):
        if end and reply["role"] == "assistant":
            history = messages[:end]
            started = time.perf_counter()
            request = fit(history, tools)
            times.append(1000 * (time.perf_counter() - started))
            sum(map(_size, json.loads(json.dumps(request))))
            "\n".join(f"{_text(message)}{_calls(message)}" for message in history)
    return times


def _assembler(vm: ClawVM, name: str) -> Fit:
    session = vm.session(name, budget=BUDGET)
    return lambda history, tools: session.assemble(history, tools=tools).messages


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    ours: list[float] = []
    theirs: list[float] = []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        mock.patch.dict(os.environ, CLAWVM_HOME=home),
        ClawVM() as vm,
    ):
        # Alternating by transcript spreads any drift in the machine's speed over both.
        for number, transcript in enumerate(transcripts):
            ours += _milliseconds(_assembler(vm, str(number)), transcript)
            theirs += _milliseconds(Trimmer(), transcript)
    return {
        "budget": BUDGET,
        "turns": len(ours),
        "clawvm_p50_ms": round(statistics.median(ours), 3),
        "trim_p50_ms": round(statistics.median(theirs), 3),
        "ratio": round(statistics.median(ours) / statistics.median(theirs), 2),
    }
