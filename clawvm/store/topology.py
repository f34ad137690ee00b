"""Which server gets a command. Whatever is learned of that is dropped at the first failure.

redis-py's own Sentinel and Cluster clients cannot keep a WAIT on the connection that wrote, and
they send commands again by rules of their own. So only its connections are used.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from redis import exceptions
from redis.crc import key_slot

from clawvm.store.address import Address, Node
from clawvm.store.effects import Command, Op, Send

_ROLE_SECONDS = 1.0
_KEYLESS = frozenset({"PING", "TIME", "WAIT"})


class Topology:
    """One server."""

    fails_over = False
    sharded = False

    def __init__(self, address: Address) -> None:
        self.address, self._url = address, address.url()
        self._known = list(address.seeds)

    def send(self, commands: Sequence[Command]) -> Op[list[Any]]:
        replies: list[Any] = yield Send(commands, self._url)
        return replies

    def primaries(self) -> Op[list[str]]:
        yield from ()
        return [self._url]

    def forget(self) -> None:
        pass

    def _ask_around(self, url: Callable[[Node], str], question: Command) -> Op[tuple[Node, Any]]:
        """The first answer from a known node. One that fails is asked last from then on."""
        failure: Exception = exceptions.ConnectionError("no node knows of a primary by that name")
        for node in list(self._known):
            try:
                (answer,) = yield Send([question], url(node))
                if answer:
                    return node, answer
            except (exceptions.ConnectionError, exceptions.TimeoutError, OSError) as error:
                failure = error
            self._known.sort(key=node.__eq__)
        raise failure


class Sentinel(Topology):
    fails_over = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._url, self._checked = "", -_ROLE_SECONDS

    def send(self, commands: Sequence[Command]) -> Op[list[Any]]:
        (url,) = yield from self.primaries()
        if time.monotonic() < self._checked + _ROLE_SECONDS:
            replies: list[Any] = yield Send(commands, url)
            return replies
        # A demoted primary refuses writes, but would go on answering reads.
        checked: list[Any] = yield Send([("HELLO", 2), *commands], url)
        hello = checked[0]
        if hello[hello.index(b"role") + 1] != b"master":
            raise exceptions.ReadOnlyError("the server that Sentinel names is a replica")
        self._checked = time.monotonic()
        return checked[1:]

    def primaries(self) -> Op[list[str]]:
        if not self._url:
            question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.address.primary)
            _, (host, port) = yield from self._ask_around(self.address.sentinel_url, question)
            self._url = self.address.url((host.decode(), int(port)))
        return [self._url]

    def forget(self) -> None:
        self._url, self._checked = "", -_ROLE_SECONDS
        self._known.append(self._known.pop(0))  # That sentinel may be the one that is behind.


class Cluster(Topology):
    fails_over = sharded = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._ranges: list[tuple[int, str]] = []
        """The last slot of each range, and its primary."""

    def send(self, commands: Sequence[Command]) -> Op[list[Any]]:
        ranges = yield from self._slots()
        url, by_node = ranges[0][1], dict[str, list[int]]()
        for index, command in enumerate(commands):
            # A command with no key goes where the one before it went.
            if command[0] not in _KEYLESS:
                key = command[3] if command[0] in ("EVAL", "EVALSHA") else command[1]
                slot = key_slot(key if isinstance(key, bytes) else str(key).encode())
                url = ranges[min(bisect_left(ranges, (slot,)), len(ranges) - 1)][1]
            by_node.setdefault(url, []).append(index)
        replies: dict[int, Any] = {}
        for url, indices in by_node.items():
            answers = yield Send([commands[index] for index in indices], url)
            replies.update(zip(indices, answers, strict=True))
        return [replies[index] for index in range(len(commands))]

    def primaries(self) -> Op[list[str]]:
        return list(dict.fromkeys(url for _, url in (yield from self._slots())))

    def forget(self) -> None:
        self._ranges = []
        self._known.append(self._known.pop(0))

    def _slots(self) -> Op[list[tuple[int, str]]]:
        if not self._ranges:
            asked, ranges = yield from self._ask_around(self.address.url, ("CLUSTER", "SLOTS"))

            def node(host: bytes | None, port: int, *_: Any) -> Node:
                return host.decode() if host else asked[0], port

            nodes = [node(*each) for _, _, *servers in ranges for each in servers]
            self._known = list(dict.fromkeys([asked, *nodes, *self.address.seeds]))
            self._ranges = sorted((each[1], self.address.url(node(*each[2]))) for each in ranges)
        return self._ranges


def topology_of(address: Address) -> Topology:
    return {"server": Topology, "sentinel": Sentinel, "cluster": Cluster}[address.kind](address)
