"""Which server gets a command. Whatever is learned of that is dropped at the first failure.

redis-py's own Sentinel and Cluster clients cannot keep a WAIT on the connection that wrote, and
they send commands again by rules of their own. So only its connections are used.
Threads share a topology without a lock, so its fields are replaced whole and read once.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from redis import exceptions
from redis.crc import key_slot

from clawvm.store.effects import Command, Op, Send
from clawvm.store.redis.address import Address, Node

_ROLE_SECONDS = 1.0
_KEYLESS = frozenset({"PING", "TIME", "WAIT"})


class Topology:
    """One server."""

    fails_over = False
    sharded = False

    def __init__(self, address: Address) -> None:
        self.address, self._url = address, address.url()
        self._known = list(address.seeds)
        self._asked: Node | None = None

    def send(self, commands: Sequence[Command]) -> Op[list[Any]]:
        replies: list[Any] = yield Send(commands, self._url)
        return replies

    def primaries(self) -> Op[list[str]]:
        yield from ()
        return [self._url]

    def forget(self) -> None:
        """The node that was asked may be down or behind, so it is asked last from now on."""
        self._known = sorted(self._known, key=lambda node: node == self._asked)

    def _ask(self, url: Callable[[Node], str], question: Command) -> Op[tuple[Node, Any]]:
        """One node only, so that the link's deadline is checked before the next."""
        self._asked = node = self._known[0]
        (answer,) = yield Send([question], url(node))
        if not answer:
            raise exceptions.ConnectionError("no node knows of a primary by that name")
        return node, answer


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
        if not (url := self._url):
            question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.address.primary)
            try:
                _, (host, port) = yield from self._ask(self.address.sentinel_url, question)
            except exceptions.AuthenticationError:
                raise exceptions.AuthenticationError(
                    "a sentinel refused the login; check sentinel_password"
                ) from None
            url = self._url = self.address.url((host.decode(), int(port)))
        return [url]

    def forget(self) -> None:
        self._url, self._checked = "", -_ROLE_SECONDS
        super().forget()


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
        super().forget()

    def _slots(self) -> Op[list[tuple[int, str]]]:
        if not (known := self._ranges):
            asked, ranges = yield from self._ask(self.address.url, ("CLUSTER", "SLOTS"))

            def node(host: bytes | None, port: int, *_: Any) -> Node:
                return host.decode() if host else asked[0], port

            nodes = [node(*each) for _, _, *servers in ranges for each in servers]
            self._known = list(dict.fromkeys([asked, *nodes, *self.address.seeds]))
            known = sorted((each[1], self.address.url(node(*each[2]))) for each in ranges)
            self._ranges = known
        return known


def topology_of(address: Address) -> Topology:
    return {"server": Topology, "sentinel": Sentinel, "cluster": Cluster}[address.kind](address)
