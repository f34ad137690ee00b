"""The two drivers that perform an operation's I/O.

Each step runs under the locks of its scopes (see `store.locks`). The async driver runs steps on the
event loop until the operation meets something large, and in a thread from then on.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import hiredis
import redis
import redis.asyncio

from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.store.effects import Blocking, Op, Pause, Send
from clawvm.store.locks import Hold, current_hold
from clawvm.store.redis.address import invalid_url
from clawvm.store.redis.patience import Patience

T = TypeVar("T")

_ASYNC_CONNECTIONS = 64
# Threads share the GIL with the event loop, so more of them would only slow it down.
_THREADS = 4
_SHORTEST_POLL, _LONGEST_POLL = 0.001, 0.02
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
        try:
            self._new_connection(url)
        except (ValueError, TypeError, redis.RedisError):
            raise invalid_url() from None
        _drivers.add(self)

    def _new_connection(self, url: str) -> Any:
        """Make a blocking connection, which connects when it is first used."""
        pool = redis.ConnectionPool.from_url(url, **self._options)
        return pool.connection_class(**pool.connection_kwargs)

    def after_fork(self) -> None:
        """Drop the cached scopes and their locks: another thread may have been in a step."""
        self._forget()


class SyncDriver(Driver):
    def __init__(self, url: str, timeout: float, forget: Callable[[], None]) -> None:
        # A pool probes each connection that it lends. That costs a tenth of a turn, and takes a new
        # TLS connection's session tickets for an unread reply. The link retries on a broken one.
        self._idle: dict[str, list[Any]] = defaultdict(list)
        super().__init__(url, timeout, forget)

    def run(self, op: Op[T]) -> T:
        hold = Hold(has_loop=False)
        token = current_hold.set(hold)
        try:
            effect = _step(op, hold, None, None)
            while not isinstance(effect, StopIteration):
                answer, error = None, None
                try:
                    answer = self._perform(effect)
                except BaseException as raised:
                    error = raised
                effect = _step(op, hold, answer, error)
        finally:
            current_hold.reset(token)
        result: T = effect.value
        return result

    def close(self) -> None:
        for url in list(self._idle):
            self._drop_idle(url)

    def _perform(self, effect: Send | Pause | Blocking) -> Any:
        if isinstance(effect, Pause):
            return time.sleep(effect.seconds)
        if isinstance(effect, Blocking):
            return effect.function()
        url = effect.url
        try:
            connection = self._idle[url].pop()
        except IndexError:
            connection = self._new_connection(url)
        try:
            connection.send_packed_command([_pack(effect)], check_health=False)
            replies = [connection.read_response() for _ in effect.commands]
        except BaseException:
            # An unread reply must not reach the next caller, and if the server went away then
            # so did the other connections.
            connection.disconnect()
            self._drop_idle(url)
            raise
        self._idle[url].append(connection)
        return replies

    def _drop_idle(self, url: str) -> None:
        with contextlib.suppress(IndexError):
            while connection := self._idle[url].pop():
                connection.disconnect()

    def after_fork(self) -> None:
        super().after_fork()
        self._idle = defaultdict(list)


class AsyncDriver(Driver):
    def __init__(self, url: str, timeout: float, forget: Callable[[], None]) -> None:
        super().__init__(url, timeout, forget)
        # redis-py's timeouts count the time that this process is busy, and on Python 3.11 they
        # can swallow a cancellation.
        self._timeout = timeout
        self._options |= {"socket_timeout": None, "socket_connect_timeout": None}
        # Connections belong to the event loop that opened them.
        self._pools: dict[tuple[asyncio.AbstractEventLoop, str], tuple[Any, asyncio.Semaphore]] = {}
        self._timeouts: dict[str, int] = defaultdict(int)
        self._pools_lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS, "clawvm")

    async def run(self, op: Op[T]) -> T:
        # Every step shares one context, wherever it runs, so that a span can last across steps.
        hold, context = Hold(has_loop=True), contextvars.copy_context()
        context.run(current_hold.set, hold)
        answer: Any = None
        error: BaseException | None = None
        pause = _SHORTEST_POLL
        while True:
            if hold.on_loop:
                effect = context.run(_step, op, hold, answer, error)
            else:
                effect = await self._step_in_thread(context, op, hold, answer, error)
            if isinstance(effect, StopIteration):
                result: T = effect.value
                return result
            try:
                if effect is None:
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, _LONGEST_POLL)
                    continue
                answer, error, pause = None, None, _SHORTEST_POLL
                answer = await self._perform(effect, context)
                if hold.on_loop and weigh(answer, LARGE_BYTES) > LARGE_BYTES:
                    hold.on_loop = False
            except asyncio.CancelledError:
                _abandon(context, op)
                raise
            except BaseException as raised:
                answer, error = None, raised

    async def close(self) -> None:
        loop = asyncio.get_running_loop()
        with self._pools_lock:
            pools = [self._pools.pop(key)[0] for key in list(self._pools) if key[0] is loop]
        for pool in pools:
            await pool.disconnect()

    async def _step_in_thread(
        self, context: contextvars.Context, op: Op[T], hold: Hold, answer: Any, error: Any
    ) -> Any:
        step = self._threads.submit(context.run, _step, op, hold, answer, error)
        try:
            return await asyncio.wrap_future(step)
        except asyncio.CancelledError:
            # A running step cannot be stopped. It ends unheard, and its effect is not performed.
            step.add_done_callback(lambda _: _abandon(context, op))
            raise

    async def _perform(self, effect: Send | Pause | Blocking, context: contextvars.Context) -> Any:
        if isinstance(effect, Pause):
            return await asyncio.sleep(effect.seconds)
        if isinstance(effect, Blocking):
            return await asyncio.to_thread(context.copy().run, effect.function)
        key = asyncio.get_running_loop(), effect.url
        pool, slots = self._pools.get(key) or self._new_pool(key)
        timeouts_before = self._timeouts[effect.url]
        async with slots:
            if self._timeouts[effect.url] != timeouts_before:
                # The server was silent while this call queued, and a queue must not wait in turn.
                raise redis.TimeoutError("Timeout waiting for the server")
            connection = None
            try:
                with Patience(self._timeout) as patience:
                    connection = await pool.get_connection()
                    await connection.send_packed_command(_pack(effect))
                    patience.left = self._timeout
                    return [await connection.read_response() for _ in effect.commands]
            except BaseException as error:
                if connection:
                    await connection.disconnect(nowait=True)
                if isinstance(error, TimeoutError):
                    self._timeouts[effect.url] += 1
                    raise redis.TimeoutError("Timeout waiting for the server") from None
                raise
            finally:
                if connection:
                    await pool.release(connection)

    def _new_pool(self, key: tuple[asyncio.AbstractEventLoop, str]) -> tuple[Any, Any]:
        with self._pools_lock:
            self._pools = {k: v for k, v in self._pools.items() if not k[0].is_closed()}
            pool = redis.asyncio.ConnectionPool.from_url(key[1], **self._options)
            return self._pools.setdefault(key, (pool, asyncio.Semaphore(_ASYNC_CONNECTIONS)))

    def after_fork(self) -> None:
        super().after_fork()
        self._pools_lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS, "clawvm")


def _step(op: Op[T], hold: Hold, answer: Any, error: BaseException | None) -> Any:
    """Run to the next effect, or to the `StopIteration` that holds the result.

    None means that a lock is taken. An event loop tries again later, with no thread tied up.
    """
    try:
        if not hold.acquire(wait=not hold.has_loop):
            return None
        return op.throw(error) if error else op.send(answer)
    except StopIteration as done:
        return done
    finally:
        hold.release()


def _abandon(context: contextvars.Context, op: Op[T]) -> None:
    """Let a cancelled operation unwind. That does no I/O and changes no scope, so needs no lock."""
    with contextlib.suppress(asyncio.CancelledError, Exception):
        context.run(op.throw, asyncio.CancelledError())


def _pack(effect: Send) -> bytes:
    commands: Any = effect.commands
    return b"".join([hiredis.pack_command(tuple(command)) for command in commands])


def _after_fork() -> None:
    for driver in _drivers:
        driver.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
