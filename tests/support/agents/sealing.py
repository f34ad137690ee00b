"""Runs a command cut off from the network: `python -m tests.support.agents.sealing COMMAND`."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.paths import ROOT

AGENTS = ROOT / ".agents"
PATH = os.pathsep.join(
    [
        str(Path(sys.executable).parent),
        str(AGENTS / "node" / "bin"),
        *("/usr/sbin", "/usr/bin", "/sbin", "/bin"),
    ]
)
_MARK = "SEALED_FOR_AGENTS"
# With its own process ids, nothing that the command started can outlive it.
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# The shell stays, as the first process has to collect orphans.
_INSIDE = 'ip link set lo up || exit; "$@"; exit $?'


class NotSealedError(RuntimeError):
    pass


def require_sealed():
    """Raise unless this process came from `run_sealed`, and loopback is its only interface."""
    if _MARK not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise NotSealedError("A real agent runs only without a network. Use `make test-agents`.")


def run_sealed(command, cwd=ROOT):
    """Run a command with loopback alone, a temporary home and none of our variables."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    enter = [*_UNSHARE, *as_root, "sh", "-c", _INSIDE, "sh"]
    check = "from tests.support.agents.sealing import require_sealed; require_sealed()"
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PATH": PATH, "LANG": "C.UTF-8", _MARK: "1"}
        try:
            trial = [*enter, sys.executable, "-c", check]
            subprocess.run(trial, env=variables, cwd=ROOT, check=True)
        except (OSError, subprocess.CalledProcessError):
            raise NotSealedError(
                "No network namespace could be made. It takes Linux, `unshare`, `ip`, and root or "
                "user namespaces."
            ) from None
        return subprocess.run([*enter, *map(str, command)], env=variables, cwd=cwd).returncode


if __name__ == "__main__":
    try:
        sys.exit(run_sealed(sys.argv[1:]))
    except NotSealedError as error:
        sys.exit(str(error))
