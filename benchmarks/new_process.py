"""Round trips of a turn in a new process, counted at the socket with the connection's handshake."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from benchmarks.processes import in_new_process
from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from tests.support import new_clients, redis_server, relay
from tests.support.dialects import DIALECTS

BUDGET = 32_000
# The test helpers have no types.
_support: Any = new_clients
_RedisServer: Any = redis_server.RedisServer
_Relay: Any = relay.Relay


def take_turn(url: str, format: str, style: str, state: dict[str, Any]) -> tuple[bool, Any]:
    """Take the next turn of an agent. Returns whether it repacked, and the agent's state."""
    agent = _support.Agent(format, style, f"{format}-{style}", BUDGET)
    vars(agent).update(state)
    with ClawVM(url) as vm:
        return bool(agent.turn(vm).repack), _state(agent)


def _state(agent: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(agent).items() if name != "dialect"}


def run(_: str, __: Sequence[RecordedSession]) -> dict[str, int]:
    """Report the most that any format and style took. Redis has already loaded the script."""
    most: Counter[str] = Counter()
    with _RedisServer() as server, _Relay(server) as counted, ClawVM(server.url) as vm:
        _support.write_memory(vm)
        for format, style in product(DIALECTS, _support.STYLES):
            agent = _support.Agent(format, style, f"{format}-{style}", BUDGET)
            agent.run_past_repacks(vm)
            repacked = False
            while not repacked:
                agent.send(vm)
                trips, received = counted.round_trips, counted.bytes_received
                arguments = counted.url, format, style, _state(agent)
                repacked, state = in_new_process(take_turn, *arguments)
                kind = "repack" if repacked else "turn"
                most |= Counter(
                    {
                        f"{kind}_round_trips": counted.round_trips - trips,
                        f"{kind}_kb": (counted.bytes_received - received) // 1_000,
                    }
                )
                vars(agent).update(state)
                agent.work(5_000)
    return dict(most)
