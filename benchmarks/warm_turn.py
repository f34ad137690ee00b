"""A warm turn beside the least that any turn must do: count the new text and append it to Redis.

A profile on the private server shows no hot spot. About 30% of a turn is the wait for Redis and its
disk, and 13% is counting tokens. Compiling the turn's modules with mypyc made no measurable
difference.
"""

from __future__ import annotations

import statistics
from collections.abc import Sequence

import orjson
import redis

from benchmarks.timing import interleaved
from benchmarks.turn_latency import BUDGET
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.runner import request_ends
from clawvm.text.tokens import get_counter


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, float]:
    times: dict[str, list[float]] = {"whole": [], "limit": []}
    with ClawVM(url, namespace="warm-turn") as vm, redis.Redis.from_url(url) as client:
        for number, transcript in enumerate(transcripts):
            for side, taken in _measure(vm, client, transcript, str(number)).items():
                times[side] += taken
        client.delete("warm-turn")
    whole, limit = map(statistics.median, times.values())
    return {
        "turns": len(times["limit"]),
        "turn_p50_ms": round(whole, 3),
        "limit_p50_ms": round(limit, 3),
        "ratio": round(whole / limit, 2),
    }


def _measure(
    vm: ClawVM, client: redis.Redis, transcript: RecordedSession, name: str
) -> dict[str, list[float]]:
    counter = get_counter(None)
    session = vm.session(name, budget=BUDGET, format=transcript.format)
    ends = [0, *request_ends(transcript)]
    messages, tools, system = transcript.messages, transcript.tools, transcript.system
    views = [piece.view for piece in transcript.pieces]
    cuts = list(map(transcript.pieces_before, ends))

    def limit(turn: int) -> None:
        for view in views[cuts[turn] : cuts[turn + 1]]:
            view.tokens(counter)
        client.xadd("warm-turn", {"new": orjson.dumps(messages[ends[turn] : ends[turn + 1]])})

    def turn(turn: int) -> None:
        session.assemble(messages[: ends[turn + 1]], tools=tools, system=system)

    sides = {"whole": turn, "limit": limit}
    return interleaved(sides, max(0, len(ends) - 2), warm_up=min(1, len(ends) - 1))
