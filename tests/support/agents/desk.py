"""A user's home and project, in which commands find the real agents."""

import json
import os
import subprocess
import tempfile
from typing import NamedTuple

from tests.support.agents.install import PACKAGES, programs_of
from tests.support.agents.sealing import PATH, require_sealed

KEY = "dummy-key"


class Ran(NamedTuple):
    code: int
    stdout: str
    stderr: str


class Desk:
    """It cannot be made outside the seal. Commands get `variables`, and nothing of ours."""

    def __init__(self, folder):
        require_sealed()
        self.home, self.project, self.temporary = (folder / n for n in ("home", "project", "tmp"))
        for each in (self.home, self.project, self.temporary):
            each.mkdir()
        self.variables = {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "PATH": os.pathsep.join([*(str(programs_of(name)) for name in PACKAGES), PATH]),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "CLAWVM_HOME": str(folder / "clawvm"),
        }

    def write(self, path, content):
        """Write text, or anything else as JSON. A relative path is in the home folder."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def run(self, *command):
        """Run a command in the project. The time limit only ends a test that would hang."""
        # Files, as a daemon that inherits a pipe would keep us reading.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            code = subprocess.call(
                list(map(str, command)),
                env=self.variables,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=600,
            )
            return Ran(code, _read(out), _read(err))


def _read(file):
    file.seek(0)
    return file.read().decode(errors="replace")
