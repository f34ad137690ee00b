"""The agent's process, which meets signals and the terminal as if it had been started alone."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from signal import SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2
from typing import NoReturn

# A terminal sends these to the agent too, which is in our process group.
_FROM_KEYS = (SIGINT, SIGQUIT, SIGTSTP)
_RELAYED = (*_FROM_KEYS, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2)


class Agent:
    """Takes over this process's signals. Until `start`, one of them ends it in good order."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._held: list[int] | None = None
        """Signals that came while the agent was being started."""
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)  # Only a handled signal wakes us.
        for number in _RELAYED:
            # One that is ignored, as under nohup, stays so for the agent.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._relay)

    def start(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        self._held = []
        # Descriptors that the shell opened for it, as for <(...), stay open.
        self._process = subprocess.Popen(command, env=variables, close_fds=False)
        for number in self._held:
            os.kill(self._process.pid, number)

    def wait(self) -> int:
        """Return its exit code, or minus the signal that ended it."""
        assert self._process
        while os.WIFSTOPPED(status := self._next_status(self._process.pid)):
            if _in_foreground():
                # The shell takes the terminal back only when its own child stops.
                signal.raise_signal(signal.SIGSTOP)
                os.kill(self._process.pid, SIGCONT)
        self._process.returncode = code = os.waitstatus_to_exitcode(status)
        return code

    def _next_status(self, pid: int) -> int:
        """Wait until it stops or ends. A blocking `waitpid` would miss other threads' signals."""
        while not (changed := os.waitpid(pid, os.WUNTRACED | os.WNOHANG))[0]:
            os.read(self._woken, 256)
        return changed[1]

    def _relay(self, number: int, _: object) -> None:
        if self._process:
            # A second Ctrl-C would tell most agents to quit.
            had_it = number in _FROM_KEYS and _in_foreground()
            if self._process.returncode is None and not had_it:
                with suppress(ProcessLookupError):
                    os.kill(self._process.pid, number)
        elif self._held is not None:
            self._held.append(number)
        elif number != SIGTSTP:
            sys.exit(128 + number)


def end_as(status: int) -> NoReturn:
    """End this process as the agent ended. A shell stops its script only if Ctrl-C killed us."""
    if -status in (SIGHUP, SIGINT, SIGTERM):
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _in_foreground() -> bool:
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:
        return False
    finally:
        os.close(terminal)
