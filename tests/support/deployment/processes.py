"""Child processes that log to files and end with their `with` block."""

import subprocess
from contextlib import ExitStack

from tests.support.redis_server import free_port
from tests.support.waiting import wait_until


class Processes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.running = {}
        self._ports = set()

    def port(self):
        """One that was not handed out before, as its owner may not have bound it yet."""
        port = next(port for port in (free_port() for _ in range(100)) if port not in self._ports)
        self._ports.add(port)
        return port

    def start(self, name, command, environment=None):
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        self.running[name] = process
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name):
        self.running[name].kill()
        self.running[name].wait()

    def wait_for(self, name, condition):
        def met():
            assert self.running[name].poll() is None, f"{name} ended:\n{self.log(name)[-4000:]}"
            return condition()

        wait_until(met, f"{name} is ready", seconds=120)

    def output(self, name):
        """The log of one that is meant to finish."""
        assert self.running[name].wait(timeout=120) == 0, self.log(name)
        return self.log(name)
