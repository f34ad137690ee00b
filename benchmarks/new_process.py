"""Round trips of a turn in a new process, counted at the socket with the connection's handshake.

A new client stands for the process, as clients share no cache and no connection.

One round trip loads the page tables, one or two fetch text, and one commits. A password or a
database number adds one to each connection, and so does the first commit after Redis starts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from clawvm import ClawVM
from clawvm.harnesses.transcripts import RecordedSession
from tests.support import new_clients, redis_server, relay
from tests.support.dialects import DIALECTS

BUDGET = 32_000
RESULT_TOKENS = 1_500

# The test helpers have no types.
_agents: Any = new_clients
_RedisServer: Any = redis_server.RedisServer
_Relay: Any = relay.Relay


def run(_: str, __: Sequence[RecordedSession]) -> dict[str, int]:
    """Report the most that any format and style took, on a Redis that knows the commit script."""
    most: Counter[str] = Counter()
    with _RedisServer() as server, _Relay(server) as counted, ClawVM(server.url) as vm:
        _agents.write_memory(vm)
        for format, style in product(DIALECTS, _agents.STYLES):
            agent, repacks = _agents.Agent(format, style, f"{format}-{style}", BUDGET), 0
            while repacks < 3:
                agent.send(vm)
                trips, received = counted.round_trips, counted.bytes_received
                with ClawVM(counted.url) as new:
                    kind = "repack" if agent.turn(new).repack else "turn"
                spent = {
                    f"{kind}_round_trips": counted.round_trips - trips,
                    f"{kind}_kb": (counted.bytes_received - received) // 1_000,
                }
                most |= Counter(spent)
                repacks += kind == "repack"
                agent.work(RESULT_TOKENS)
    return dict(most)
