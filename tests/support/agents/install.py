"""Installs the agents into `.agents`: `python -m tests.support.agents.install`."""

import os
import shutil
import subprocess
import sys

from tests.support.agents.sealing import AGENTS, NotSealedError, run_sealed

PACKAGES = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "openclaw": ("openclaw", "2026.9.6"),
}
_NODE = AGENTS / "node"


def programs_of(agent):
    """The folder that holds an agent's command."""
    return _folder_of(agent) / "node_modules" / ".bin"


def _folder_of(agent):
    return AGENTS / f"{agent}-{PACKAGES[agent][1]}"


def _install_node():
    if not shutil.which("micromamba"):
        sys.exit("The tests with real agents need micromamba on PATH, to install Node.js.")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", _NODE]
    source = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *source, "nodejs>=24.16,<25"], check=True)


def _install(agent):
    """Download with the package's scripts off, then run them where there is no network."""
    (package, version), folder = PACKAGES[agent], _folder_of(agent)
    if (folder / "installed").exists():
        return
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text("{}")
    quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
    subprocess.run(
        ["npm", "install", "--ignore-scripts", *quiet, f"{package}@{version}"],
        env=os.environ | {"PATH": f"{_NODE / 'bin'}{os.pathsep}{os.environ['PATH']}"},
        cwd=folder,
        check=True,
    )
    if run_sealed(["npm", "rebuild", "--offline", package], cwd=folder):
        sys.exit(f"The install script of {package} failed.")
    (folder / "installed").touch()


if __name__ == "__main__":
    if not (_NODE / "bin" / "node").exists():
        _install_node()
    try:
        for name in PACKAGES:
            _install(name)
    except NotSealedError as error:
        sys.exit(str(error))
