"""Run the private server, and stop it soon after its last user has ended.

Run as a script in the server's folder, with the server's command line as its arguments. It returns
at once and goes on detached. Users hold a shared lock on a file, which the kernel drops however
they end; the keeper stops the server when it can have that file to itself.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

if sys.platform != "win32":
    import fcntl

USERS_LOCK = "users.lock"
SERVER_LOCK = "server.lock"
LOG = "server.log"
EXIT_FOLDER_TAKEN = 75

_LINGER_SECONDS = 2.0
_POLL_SECONDS = 0.2
_STOP_SECONDS = 10.0
_PR_SET_PDEATHSIG = 1


def open_lock(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def main(command: list[str]) -> int:
    os.umask(0o077)
    server_lock = open_lock(Path(SERVER_LOCK))
    if not try_lock(server_lock):
        return EXIT_FOLDER_TAKEN
    _write_output_to(Path(LOG))
    if os.fork():
        return 0

    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The server holds the lock too, so that the folder stays taken if the keeper is killed.
    server = subprocess.Popen(command, pass_fds=[server_lock], preexec_fn=end_with_parent)
    try:
        _wait_until_unused(server)
    finally:
        _stop(server)
    return 0


def _write_output_to(log: Path) -> None:
    if log.exists():
        log.replace(f"{log}.previous")
    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())


def end_with_parent() -> None:
    """Have Linux terminate this process when its parent ends, even by SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def _wait_until_unused(server: subprocess.Popen[bytes]) -> None:
    users_lock = open_lock(Path(USERS_LOCK))
    last_used = time.monotonic()
    while server.poll() is None:
        if not try_lock(users_lock):
            last_used = time.monotonic()
        elif time.monotonic() - last_used >= _LINGER_SECONDS:
            return  # Keeps the lock: a newcomer must not join a server that is stopping.
        else:
            unlock(users_lock)
        time.sleep(_POLL_SECONDS)


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()  # Loses nothing: every acknowledged write was synced.
        server.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
