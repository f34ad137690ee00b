"""Reading keys so that Redis says when they change: its CLIENT TRACKING.

Redis reports a key once, and then not until it is read again. So writers send nothing more, and
pay for a report only when a reader is up to date.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import redis

from clawvm.store.effects import Command, Send
from clawvm.store.redis.link import Link


class TrackedReads:
    """One thread's reads. After any error, reports may have been lost: close it and start anew."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._readers: dict[str, Any] = {}
        self._listeners: dict[str, Any] = {}
        self._changed: set[str] = set()
        self._read: set[str] = set()

    def read(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands whose first argument, if they have one, is a key."""
        self._read.update(str(command[1]) for command in commands if len(command) > 1)
        routing, replies = self._link.topology.send(commands), None
        while True:
            try:
                effect = routing.send(replies)
            except StopIteration as done:
                return list(done.value)
            assert isinstance(effect, Send)
            # The topology's own questions may go to a sentinel, which has no keys.
            if effect.commands[-1] in commands and effect.url not in self._listeners:
                self._track(effect.url)
            replies = _ask(self._reader(effect.url), *effect.commands)

    def changed(self) -> set[str]:
        """Return the keys that have been reported since the last call. It sends nothing."""
        for listener in self._listeners.values():
            while listener.can_read():
                self._hear(listener)
        changed, self._changed = self._changed, set()
        return changed

    def check(self) -> None:
        """Raise if a connection is lost, as silence would pass for no change."""
        for url, listener in self._listeners.items():
            _ask(self._readers[url], ("PING",))
            listener.send_command("PING")
            while self._hear(listener):
                pass

    def close(self) -> None:
        for connections in (self._readers, self._listeners):
            while connections:
                connections.popitem()[1].disconnect()
        self._changed.clear()

    def _track(self, url: str) -> None:
        self._listeners[url] = listener = self._connection(url)
        number, _ = _ask(listener, ("CLIENT", "ID"), ("SUBSCRIBE", "__redis__:invalidate"))
        _ask(self._reader(url), ("CLIENT", "TRACKING", "ON", "REDIRECT", number))

    def _hear(self, listener: Any) -> bool:
        """Take in one message. Return whether it was a report."""
        kind, *_, keys = listener.read_response()
        if kind != b"message":
            return False
        # A flush names no keys.
        self._changed.update(self._read if keys is None else map(bytes.decode, keys))
        return True

    def _reader(self, url: str) -> Any:
        if url not in self._readers:
            self._readers[url] = self._connection(url)
        return self._readers[url]

    def _connection(self, url: str) -> Any:
        seconds = self._link.timeout / 2
        pool = redis.ConnectionPool.from_url(
            url, socket_timeout=seconds, socket_connect_timeout=seconds, protocol=2
        )
        # Its health check would connect again, and the new connection would track nothing.
        return pool.connection_class(**pool.connection_kwargs | {"health_check_interval": 0})


def _ask(connection: Any, *commands: Command) -> list[Any]:
    connection.send_packed_command(connection.pack_commands(commands))
    return [connection.read_response() for _ in commands]
