"""The two drivers that perform an operation's I/O.

An operation runs under its client's lock from one yield to the next, so it sees the client's
caches change only while it waits.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import hiredis
import redis
import redis.asyncio

from clawvm.store.effects import Blocking, Op, Pause, Send
from clawvm.store.redis.address import invalid_url

T = TypeVar("T")

_ASYNC_CONNECTIONS = 64
_drivers: weakref.WeakSet[Driver] = weakref.WeakSet()


class Driver:
    def __init__(self, url: str, timeout: float, forget: Callable[[], None]) -> None:
        """`url` is checked now. Each `Send` names its own server."""
        self._forget = forget
        self._options: dict[str, Any] = {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "max_connections": 2**16,
            "protocol": 2,
            "driver_info": None,  # Naming the library costs each new connection a round trip.
        }
        self._lock = threading.RLock()
        try:
            pool = redis.ConnectionPool.from_url(url, **self._options)
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            raise invalid_url() from None
        _drivers.add(self)

    def _step(self, op: Op[T], answer: Any, error: BaseException | None) -> Any:
        """The next effect, or the `StopIteration` that holds the result."""
        with self._lock:
            try:
                return op.throw(error) if error else op.send(answer)
            except StopIteration as done:
                return done

    def after_fork(self) -> None:
        # Another thread may have been halfway through a step.
        self._lock = threading.RLock()
        self._forget()


class SyncDriver(Driver):
    def __init__(self, url: str, timeout: float, forget: Callable[[], None]) -> None:
        # The pool probes a connection each time it lends it, which costs a tenth of a turn. The
        # link retries on a broken one anyway.
        self._idle: dict[str, list[Any]] = defaultdict(list)
        self._pools: dict[str, Any] = {}
        super().__init__(url, timeout, forget)

    def run(self, op: Op[T]) -> T:
        effect = self._step(op, None, None)
        while not isinstance(effect, StopIteration):
            answer, error = None, None
            try:
                answer = self._perform(effect)
            except BaseException as raised:
                error = raised
            effect = self._step(op, answer, error)
        result: T = effect.value
        return result

    def close(self) -> None:
        for url, pool in list(self._pools.items()):
            self._drop_idle(url)
            pool.disconnect()

    def _perform(self, effect: Send | Pause | Blocking) -> Any:
        if isinstance(effect, Pause):
            return time.sleep(effect.seconds)
        if isinstance(effect, Blocking):
            return effect.function()
        url = effect.url
        try:
            connection = self._idle[url].pop()
        except IndexError:
            if url not in self._pools:
                self._pools.setdefault(url, redis.ConnectionPool.from_url(url, **self._options))
            connection = self._pools[url].get_connection()
        try:
            connection.send_packed_command([_pack(effect)], check_health=False)
            replies = [connection.read_response() for _ in effect.commands]
        except BaseException:
            # An unread reply must not reach the next caller, and if the server went away then
            # so did the other connections.
            connection.disconnect()
            self._pools[url].release(connection)
            self._drop_idle(url)
            raise
        self._idle[url].append(connection)
        return replies

    def _drop_idle(self, url: str) -> None:
        with contextlib.suppress(IndexError):
            while connection := self._idle[url].pop():
                connection.disconnect()
                self._pools[url].release(connection)

    def after_fork(self) -> None:
        super().after_fork()
        self._idle = defaultdict(list)


class AsyncDriver(Driver):
    def __init__(self, url: str, timeout: float, forget: Callable[[], None]) -> None:
        super().__init__(url, timeout, forget)
        # redis-py times a send with `wait_for`, which on Python 3.11 can swallow a cancellation.
        self._timeout, self._options["socket_timeout"] = timeout, None
        # Connections belong to the event loop that opened them.
        self._pools: dict[tuple[asyncio.AbstractEventLoop, str], tuple[Any, asyncio.Semaphore]] = {}

    async def run(self, op: Op[T]) -> T:
        effect = self._step(op, None, None)
        while not isinstance(effect, StopIteration):
            answer, error = None, None
            try:
                answer = await self._perform(effect)
            except BaseException as raised:
                error = raised
            effect = self._step(op, answer, error)
        result: T = effect.value
        return result

    async def close(self) -> None:
        loop = asyncio.get_running_loop()
        with self._lock:
            pools = [self._pools.pop(key)[0] for key in list(self._pools) if key[0] is loop]
        for pool in pools:
            await pool.disconnect()

    async def _perform(self, effect: Send | Pause | Blocking) -> Any:
        if isinstance(effect, Pause):
            return await asyncio.sleep(effect.seconds)
        if isinstance(effect, Blocking):
            return await asyncio.to_thread(effect.function)
        pool, slots = self._pool_of_loop(effect.url)
        async with slots:
            connection = None
            try:
                async with asyncio.timeout(self._timeout):
                    connection = await pool.get_connection()
                    await connection.send_packed_command(_pack(effect))
                async with asyncio.timeout(self._timeout):
                    return [await connection.read_response() for _ in effect.commands]
            except BaseException as error:
                if connection:
                    await connection.disconnect(nowait=True)
                if isinstance(error, TimeoutError):
                    raise redis.TimeoutError("Timeout waiting for the server") from None
                raise
            finally:
                if connection:
                    await pool.release(connection)

    def _pool_of_loop(self, url: str) -> tuple[Any, asyncio.Semaphore]:
        key = asyncio.get_running_loop(), url
        with self._lock:
            if key not in self._pools:
                self._pools = {k: v for k, v in self._pools.items() if not k[0].is_closed()}
                pool = redis.asyncio.ConnectionPool.from_url(url, **self._options)
                self._pools[key] = pool, asyncio.Semaphore(_ASYNC_CONNECTIONS)
            return self._pools[key]


def _pack(effect: Send) -> bytes:
    commands: Any = effect.commands
    return b"".join([hiredis.pack_command(tuple(command)) for command in commands])


def _after_fork() -> None:
    for driver in _drivers:
        driver.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
