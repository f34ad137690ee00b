"""The link to Redis: deadlines, retries, scripts, and its errors as ours."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from typing import Any, TypeVar

from redis import exceptions

from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Blocking, Command, Op, Pause, Send
from clawvm.store.embedded.private_server import PrivateServer
from clawvm.store.redis.address import Address
from clawvm.store.redis.topology import topology_of

T = TypeVar("T")

_RETRY_PAUSES = (0.0, 0.05, 0.25)
_PATIENT_PAUSE = 0.1
_LONGEST_WAIT = 1.0
_BROKEN = (exceptions.ConnectionError, exceptions.TimeoutError, OSError)
_MOVING = (
    exceptions.AskError,
    exceptions.ClusterDownError,
    exceptions.ReadOnlyError,
    exceptions.TryAgainError,
)


class Script:
    def __init__(self, name: str, *, allow_oom: bool = False, durable: bool = False) -> None:
        """What a `durable` one wrote must reach the replicas before it is acknowledged."""
        body = (resources.files("clawvm.store") / "lua" / f"{name}.lua").read_text("utf-8")
        self.source = f"#!lua{' flags=allow-oom' if allow_oom else ''}\n{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()
        self.durable = durable


class _UnconfirmedError(exceptions.RedisError):
    pass


_FENCE = Script("fence", allow_oom=True)


class Link:
    """Whatever is sent through it must be safe to send twice."""

    def __init__(self, url: str | None, timeout: float) -> None:
        self._private = None if url else PrivateServer()
        self._started = False
        self.address = Address.parse(self._private.url if self._private else url or "")
        self.topology = topology_of(self.address)
        self.timeout = timeout
        self.make_room: Callable[[], Op[bool]] | None = None
        """Runs when Redis is full, and says whether to send the refused write again."""

    def close(self) -> None:
        if self._private:
            self._private.release()
            self._started = False

    def send(self, *commands: Command) -> Op[list[Any]]:
        return self._persist(partial(self.topology.send, commands))

    def primaries(self) -> Op[list[str]]:
        return self._persist(self.topology.primaries)

    def send_to(self, primary: str, command: Command) -> Op[Any]:
        """For what concerns one server and not a key."""

        def attempt() -> Op[Any]:
            return (yield Send([command], primary))[0]

        return self._persist(attempt)

    def call(self, script: Script, keys: Sequence[str], arguments: Command) -> Op[Any]:
        send = self.topology.send
        if script.durable and self.address.wait_replicas:
            send = partial(self._send_confirmed, keys[0])
        rest = (len(keys), *keys, *arguments)
        try:
            replies = yield from self._persist(partial(send, [("EVALSHA", script.sha, *rest)]))
        except exceptions.NoScriptError:
            replies = yield from self._persist(partial(send, [("EVAL", script.source, *rest)]))
        return replies[0]

    def confirm(self, key: str) -> Op[None]:
        """Wait for the replicas to hold all that the key's server has, if that was asked for."""
        if self.address.wait_replicas:
            yield from self._persist(partial(self._send_confirmed, key, ()))

    def _send_confirmed(self, key: str, commands: Sequence[Command]) -> Op[list[Any]]:
        wanted, seconds = self.address.wait_replicas, min(_LONGEST_WAIT, self.timeout / 4)
        fence = ("EVAL", _FENCE.source, 1, key[: key.index("}") + 1] + ":fence")
        wait = ("WAIT", wanted, max(1, int(seconds * 1000)))
        *replies, _, confirmed = yield from self.topology.send([*commands, fence, wait])
        if confirmed < wanted:
            raise _UnconfirmedError(
                f"{confirmed} of {wanted} replicas confirmed the write. It may or may not last"
            )
        return replies

    def _persist(self, attempt: Callable[[], Op[T]]) -> Op[T]:
        if self._private and not self._started:
            yield Blocking(self._private.ensure)
            self._started = True
        deadline = time.monotonic() + self.timeout
        pauses, unconfirmed = iter(_RETRY_PAUSES), None
        while True:
            try:
                return (yield from attempt())
            except exceptions.NoScriptError:
                raise
            except exceptions.OutOfMemoryError as error:
                in_time = time.monotonic() < deadline
                if not (in_time and self.make_room and (yield from self.make_room())):
                    raise self._explain(error) from None
                continue
            except (exceptions.RedisError, OSError) as error:
                if not self._may_pass(error):
                    raise self._explain(error) from None
                self.topology.forget()
                # A later try may meet the dead replica, but the caller must hear of the write.
                unconfirmed = error if isinstance(error, _UnconfirmedError) else unconfirmed
                # A lone server that is gone will not be back soon. A replica takes over in seconds.
                patient = (
                    self.topology.fails_over or not isinstance(error, _BROKEN) or _is_busy(error)
                )
                pause = next(pauses, _PATIENT_PAUSE if patient else None)
                # A busy process may only get to a stale connection once the deadline has passed.
                stale = pause == 0 and isinstance(error, exceptions.ConnectionError)
                if pause is None or (time.monotonic() + pause >= deadline and not stale):
                    raise self._explain(unconfirmed or error) from None
            yield Pause(pause)
            if self._private:
                yield Blocking(self._private.ensure)

    def _may_pass(self, error: Exception) -> bool:
        if isinstance(error, exceptions.AuthenticationError):
            return False
        changing = isinstance(error, _MOVING) or str(error).startswith(("UNBLOCKED", "WAIT cannot"))
        passing = isinstance(error, (*_BROKEN, _UnconfirmedError)) or _is_busy(error)
        return passing or (changing and self.topology.fails_over)

    def _explain(self, error: Exception) -> StoreUnavailableError:
        # Redis quotes the arguments of a command that it does not know.
        where, cause = self.address.place, str(error).partition(", with args beginning")[0]
        if isinstance(error, exceptions.OutOfMemoryError):
            return StoreUnavailableError(
                f"Redis at {where} has reached its maxmemory, so the write was refused. Reading "
                "and erasing still work: archive or erase sessions, or raise the limit.",
                code="STORE_FULL",
            )
        for secret in self.address.secrets:
            cause = cause.replace(secret, "***")
        if "Error compiling script" in cause:
            cause = "ClawVM needs Redis 7 or later, or Valkey"
        if isinstance(error, exceptions.AskError | exceptions.ClusterCrossSlotError):
            sharded = self.topology.sharded
            cause = "a slot is being moved" if sharded else "it is a cluster; use redis+cluster://"
        if cause.startswith(("unknown command 'GET'", "unknown command 'EVALSHA'")):
            cause = "it seems to be a sentinel; use redis+sentinel://"
        code = "STORE_UNCONFIRMED" if isinstance(error, _UnconfirmedError) else None
        return StoreUnavailableError(f"Redis at {where} is unavailable: {cause[:300]}", code=code)


def _is_busy(error: Exception) -> bool:
    return isinstance(error, exceptions.BusyLoadingError) or str(error).startswith("BUSY ")
