"""The server that ClawVM runs for itself when it is given no URL."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import subprocess
import sys
import time
import weakref
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import platformdirs
import redis

from clawvm.core.environment import Environment
from clawvm.core.errors import StoreUnavailableError
from clawvm.store.embedded import server_keeper
from clawvm.store.embedded.server_binary import find_server_binary

_SOCKET = "redis.sock"
_MAX_SOCKET_PATH_BYTES = 103  # macOS; Linux allows 107.
_SILENCE_SECONDS = 15.0
_POLL_SECONDS = 0.01
_SERVER_OPTIONS = (
    *("--port", "0"),
    *("--unixsocket", _SOCKET),  # Relative, so the folder's path may be of any length.
    *("--unixsocketperm", "600"),
    *("--appendonly", "yes"),
    *("--appendfsync", "always"),
    # Redis and Valkey read each other's commands, but not each other's RDB files.
    *("--aof-use-rdb-preamble", "no"),
    *("--save", ""),
)


def home_folder(given: Path | None = None) -> Path:
    """Return the folder in which ClawVM keeps this user's data."""
    chosen = given or Environment.read().home or platformdirs.user_data_dir("clawvm")
    return Path(chosen).expanduser().absolute()


class PrivateServer:
    """A durable server on a unix socket, shared by all processes that use the same home folder.

    Safe across threads and fork: the only state is an open lock file. A forked child inherits it,
    and so counts as a user until it ends or calls `release`.
    """

    def __init__(self, home: Path | None = None) -> None:
        self.home = home_folder(home)
        self._folder = self.home / "redis"
        self._socket_folder = _socket_folder_for(self._folder)
        self._registration: _Registration | None = None
        self.url = f"unix://{quote(os.fsencode(self._socket_folder / _SOCKET))}"

    def ensure(self) -> None:
        """Register as a user, and return once the server has loaded its data and answers."""
        _check_allowed()
        try:
            self._prepare_folders()
            # Anew on every call, as the folder may have been deleted since the last one.
            self._registration = _Registration(self._folder)
            self._wait_until_ready()
        except (OSError, subprocess.TimeoutExpired) as error:
            raise StoreUnavailableError(
                f"Cannot run the private server in {self.home}: {error}. "
                "Set CLAWVM_HOME to a folder that you can write to, or set CLAWVM_URL."
            ) from error

    def release(self) -> None:
        """Stop being a user. The server stops a couple of seconds after its last one."""
        registration, self._registration = self._registration, None
        if registration is not None:
            registration.close()

    def _prepare_folders(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_private_folder(self._folder)
        if self._socket_folder != self._folder:
            _make_private_folder(self._socket_folder.parent)
            with contextlib.suppress(FileExistsError):
                self._socket_folder.symlink_to(self._folder)

    def _wait_until_ready(self) -> None:
        started = False
        deadline = time.monotonic() + _SILENCE_SECONDS
        while (state := self._ping()) != "ready":
            if state == "loading":
                deadline = time.monotonic() + _SILENCE_SECONDS
            elif time.monotonic() > deadline:
                raise StoreUnavailableError(
                    f"The private server in {self._folder} has not answered for "
                    f"{_SILENCE_SECONDS:g} seconds. Its log ends:\n{self._log_tail()}"
                )
            elif self._folder_is_free():
                if started:
                    raise StoreUnavailableError(
                        f"The private server in {self._folder} stopped while starting. "
                        f"Its log ends:\n{self._log_tail()}"
                    )
                started = self._start()
            time.sleep(_POLL_SECONDS)

    def _ping(self) -> Literal["ready", "loading", "silent"]:
        try:
            with redis.Redis.from_url(self.url, socket_timeout=1) as client:
                client.ping()
        except redis.BusyLoadingError:
            return "loading"
        except redis.ResponseError:
            return "ready"  # It is up; the caller's own command will report what ails it.
        except redis.RedisError:
            return "silent"
        return "ready"

    def _folder_is_free(self) -> bool:
        lock = server_keeper.open_lock(self._folder / server_keeper.SERVER_LOCK)
        try:
            return server_keeper.try_lock(lock, shared=True)
        finally:
            server_keeper.unlock(lock)  # Closing is not enough if another thread has just forked.
            os.close(lock)

    def _start(self) -> bool:
        """False if another process got there first."""
        server = [str(find_server_binary()), *_SERVER_OPTIONS]
        keeper = subprocess.run(
            [sys.executable, "-I", "-S", server_keeper.__file__, *server],
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,  # The keeper swaps it for the log before it detaches.
            start_new_session=True,
            timeout=_SILENCE_SECONDS,
        )
        if keeper.returncode not in (0, server_keeper.EXIT_FOLDER_TAKEN):
            raise StoreUnavailableError(
                f"Cannot start the private server in {self._folder}:\n{_tail(keeper.stderr)}"
            )
        return keeper.returncode == 0

    def _log_tail(self) -> str:
        return _tail((self._folder / server_keeper.LOG).read_bytes())


class _Registration:
    """A shared lock that keeps the server running until it is closed or collected."""

    def __init__(self, folder: Path) -> None:
        lock = server_keeper.open_lock(folder / server_keeper.USERS_LOCK)
        # Closed, never unlocked: unlocking would also unregister the other side of a fork.
        self.close = weakref.finalize(self, os.close, lock)
        self.close.atexit = False  # Exit handlers may still need the server.
        deadline = time.monotonic() + _SILENCE_SECONDS
        while not server_keeper.try_lock(lock, shared=True):
            if time.monotonic() > deadline:
                raise StoreUnavailableError(f"The private server in {folder} is stuck stopping.")
            time.sleep(_POLL_SECONDS)


def _check_allowed() -> None:
    if not Environment.read().private_server:
        reason = "CLAWVM_PRIVATE_SERVER turns the private server off"
    elif sys.platform == "win32":
        reason = "the private server does not run on Windows"
    else:
        return
    raise StoreUnavailableError(
        f"No Redis URL was given, and {reason}. Set CLAWVM_URL to a Redis 7+ or Valkey server."
    )


def _socket_folder_for(folder: Path) -> Path:
    """The folder itself, or a short link to it if a socket address or a URL cannot name it."""
    path = folder / _SOCKET
    usable = len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES and str(path).isprintable()
    if usable or sys.platform == "win32":
        return folder
    # Not TMPDIR, which may itself be too long.
    return Path(f"/tmp/clawvm-{os.geteuid()}", hashlib.sha256(os.fsencode(folder)).hexdigest()[:32])


def _make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.stat()
    if {status.st_uid, folder.lstat().st_uid} != {os.geteuid()}:
        raise PermissionError(f"{folder} belongs to another user")
    if stat.S_IMODE(status.st_mode) != 0o700:
        folder.chmod(0o700)


def _tail(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").splitlines()[-5:])
