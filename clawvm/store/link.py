"""The link to Redis: deadlines, retries, scripts, and its errors as ours."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Sequence
from importlib import resources
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions

from clawvm.core.errors import InvalidInputError, StoreUnavailableError
from clawvm.store.effects import Blocking, Command, Op, Pause, Send
from clawvm.store.private_server import PrivateServer

_RETRY_PAUSES = (0.0, 0.05, 0.25)
_BUSY_PAUSE = 0.1


class Script:
    def __init__(self, name: str, *, allow_oom: bool = False) -> None:
        body = (resources.files("clawvm.store") / "lua" / f"{name}.lua").read_text("utf-8")
        self.source = f"#!lua{' flags=allow-oom' if allow_oom else ''}\n{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Link:
    """Whatever is sent through it must be safe to send twice."""

    def __init__(self, url: str | None, timeout: float) -> None:
        if not isinstance(url, str | None):
            raise InvalidInputError(f"url must be a string, not {type(url).__name__}.")
        url = url or os.environ.get("CLAWVM_URL")
        self._private = None if url else PrivateServer()
        self._started = False
        self.url: str = self._private.url if self._private else url or ""
        self.timeout = timeout

    def close(self) -> None:
        if self._private:
            self._private.release()
            self._started = False

    def send(self, *commands: Command) -> Op[list[Any]]:
        if self._private and not self._started:
            yield Blocking(self._private.ensure)
            self._started = True
        deadline = time.monotonic() + self.timeout
        pauses = iter(_RETRY_PAUSES)
        while True:
            try:
                replies: list[Any] = yield Send(commands)
                return replies
            except exceptions.NoScriptError:
                raise
            except (exceptions.RedisError, OSError) as error:
                pause = _BUSY_PAUSE if _is_busy(error) else next(pauses, None)
                if pause is None or not _may_pass(error) or time.monotonic() + pause >= deadline:
                    raise self._explain(error) from None
            yield Pause(pause)
            if self._private:
                yield Blocking(self._private.ensure)

    def call(self, script: Script, keys: Sequence[str], arguments: Command) -> Op[Any]:
        try:
            replies = yield from self.send(("EVALSHA", script.sha, len(keys), *keys, *arguments))
        except exceptions.NoScriptError:
            replies = yield from self.send(("EVAL", script.source, len(keys), *keys, *arguments))
        return replies[0]

    def _explain(self, error: Exception) -> StoreUnavailableError:
        parts = urlsplit(self.url)
        where = parts.path if parts.scheme == "unix" else parts.netloc.rpartition("@")[2]
        if isinstance(error, exceptions.OutOfMemoryError):
            return StoreUnavailableError(
                f"Redis at {where} has reached its maxmemory, so the write was refused. Reading "
                "and erasing still work: erase sessions or raise the limit.",
                code="STORE_FULL",
            )
        cause = str(error).replace(parts.password, "***") if parts.password else str(error)
        if "Error compiling script" in cause:
            cause = "ClawVM needs Redis 7 or later, or Valkey"
        return StoreUnavailableError(f"Redis at {where} is unavailable: {cause[:300]}")


def _is_busy(error: Exception) -> bool:
    return isinstance(error, exceptions.BusyLoadingError) or str(error).startswith("BUSY ")


def _may_pass(error: Exception) -> bool:
    if isinstance(error, exceptions.AuthenticationError):
        return False
    passing = exceptions.ConnectionError | exceptions.TimeoutError | OSError
    return isinstance(error, passing) or _is_busy(error)
