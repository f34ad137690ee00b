"""A session of 10,000 turns: a turn against turn 100, and opening it against one of 1,000.

The session is made up, and the long and the short one take turns while they are timed. A late
repack weighs several times as many pages as an early one, which shows in the mean. An opening is a
new process's first turn, and its figure is the median of seven.
"""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Sequence
from typing import Any

from benchmarks.population import BUDGET, sentence
from benchmarks.processes import in_new_process
from benchmarks.timing import interleaved
from clawvm import ClawVM, Prompt
from clawvm.harnesses.transcripts import RecordedSession

EARLY, SHORT, LONG = 100, 1_000, 10_000
WINDOW = 100
"""How many turns are timed around turn 100, and around turn 10,000."""

_OPENINGS = 7
# An opening reads the commits since the last snapshot, so the samples are spread between two.
_TURNS_BETWEEN_OPENINGS = 6


def messages_of(turn: int) -> list[dict[str, Any]]:
    """A call and its result; every tenth turn, an answer and the user's next request."""
    if turn % 10 == 0:
        opening = "assistant" if turn else "system"
        return [
            {"role": opening, "content": sentence(f"answer {turn}", 40)},
            {"role": "user", "content": sentence(f"ask {turn}", 15)},
        ]
    function = {"name": "read", "arguments": json.dumps({"path": f"src/part_{turn % 97}.py"})}
    lines = (f"step_{turn}_{n} = run({sentence(f'{turn} {n}', 5)!r})" for n in range(15))
    return [
        {
            "role": "assistant",
            "content": sentence(f"plan {turn}", 10),
            "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": f"call_{turn}", "content": "\n".join(lines)},
    ]


def client(url: str) -> ClawVM:
    return ClawVM(url, namespace="long-session")


class Agent:
    """ClawVM holds its history, so a turn is `append` and `assemble`."""

    def __init__(self, vm: ClawVM, name: str, first: int, last: int) -> None:
        self.name, self.turns = name, first
        self._session = vm.session(name, budget=BUDGET)
        self._script = [messages_of(turn) for turn in reversed(range(first, last))]

    def turn(self, _: int = 0) -> Prompt:
        self._session.append(self._script.pop())
        self.turns += 1
        return self._session.assemble()

    def run_to(self, turn: int) -> Agent:
        while self.turns < turn:
            self.turn()
        return self


def opening_ms(url: str, name: str, turn: int) -> float:
    """The first turn here. Imports and the tokenizer would hide it, so they are left out."""
    with client(url) as vm:
        Agent(vm, f"before {name} {turn}", 0, 1).turn()
        agent = Agent(vm, name, turn, turn + 1)
        started = time.perf_counter()
        agent.turn()
        return 1000 * (time.perf_counter() - started)


def late_against_early(vm: ClawVM) -> dict[str, float]:
    agents = {
        name: Agent(vm, name, 0, turn + WINDOW // 2).run_to(turn - WINDOW // 2)
        for name, turn in (("late", LONG), ("early", EARLY))
    }
    times = interleaved({name: agent.turn for name, agent in agents.items()}, WINDOW)
    figures = {}
    for label, average in (("p50", statistics.median), ("mean", statistics.fmean)):
        early, late = average(times["early"]), average(times["late"])
        figures[f"turn_{EARLY}_{label}_ms"] = round(early, 2)
        figures[f"turn_{LONG}_{label}_ms"] = round(late, 2)
        figures[f"turn_{label}_ratio"] = round(late / early, 2)
    return figures


def openings(url: str, vm: ClawVM) -> dict[str, float]:
    Agent(vm, "short", 0, SHORT).run_to(SHORT)
    times: dict[str, list[float]] = {"short": [], "late": []}
    step = 1 + _TURNS_BETWEEN_OPENINGS
    for done in range(0, _OPENINGS * step, step):
        for name, turn in (("short", SHORT + done), ("late", LONG + WINDOW // 2 + done)):
            times[name].append(in_new_process(opening_ms, url, name, turn))
            Agent(vm, name, turn + 1, turn + step).run_to(turn + step)
    short, long = map(statistics.median, times.values())
    return {
        f"open_{SHORT}_ms": round(short, 1),
        f"open_{LONG}_ms": round(long, 1),
        "open_ratio": round(long / short, 2),
    }


def run(url: str, _: Sequence[RecordedSession]) -> dict[str, float]:
    with client(url) as vm:
        return late_against_early(vm) | openings(url, vm)
