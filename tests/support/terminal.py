"""A command in a pseudo-terminal of its own."""

import os
import pty
import re
import select
import subprocess
import termios

from tests.support.waiting import wait_until


class Terminal:
    """`with Terminal(command) as terminal:` starts it. Leaving the block hangs up."""

    def __init__(self, command, **options):
        self._ours, self._theirs = pty.openpty()
        termios.tcsetwinsize(self._theirs, (40, 200))
        self.shown = ""
        self.process = subprocess.Popen(
            command,
            preexec_fn=lambda: os.login_tty(self._theirs),
            pass_fds=[self._theirs],
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, kind, error, _):
        if error:
            error.add_note(f"The terminal ends with: {self.shown[-2000:]!r}")
        os.close(self._ours)
        os.close(self._theirs)
        self.process.wait(60)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, pattern, seconds=60):
        def shows():
            while select.select([self._ours], [], [], 0)[0]:
                self.shown += os.read(self._ours, 65_536).decode(errors="replace")
            return re.search(pattern, self.shown)

        wait_until(shows, f"the terminal shows {pattern!r}", seconds)
