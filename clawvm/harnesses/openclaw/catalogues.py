"""Takes a run's settings back out of the model catalogues that OpenClaw generates from them.

An address in a catalogue outlasts the configuration that it came from, so OpenClaw would go on
calling a proxy that has stopped.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from clawvm.core.errors import ClawVMError
from clawvm.harnesses.launching import ROUTE_URL, section

ENDLESS_WINDOW = 100_000_000

_FILE, _DATABASE = "models.json", "openclaw-agent.sqlite"
_CACHED = "FROM cache_entries WHERE scope = 'plugin-model-catalog-v1'"


class Catalogues:
    """The catalogues of all agents. Make it before OpenClaw starts."""

    def __init__(self, state_folder: Path, other_agent_folders: Iterable[Path]) -> None:
        self._state_folder, self._others = state_folder, list(other_agent_folders)
        files = (folder / _FILE for folder in self._folders())
        self._before = {path: path.read_bytes() for path in files if path.is_file()}

    def restore(self) -> None:
        for folder in self._folders():
            try:
                self._restore_file(folder / _FILE)
                _drop_cached(folder / _DATABASE)
            except (OSError, ValueError, sqlite3.Error) as error:
                problem = f"The model catalogue in {folder} may still name the proxy: {error}"
                raise ClawVMError(problem) from None

    def _folders(self) -> list[Path]:
        return [*self._state_folder.glob("agents/*/agent"), *self._others]

    def _restore_file(self, path: Path) -> None:
        if not (path.is_file() and _is_ours(text := path.read_text(encoding="utf-8"))):
            return
        before = self._before.get(path)
        if before is None or _is_ours(before.decode()):  # A run that was killed left it so.
            providers = section(json.loads(text), "providers")
            kept = {
                name: each for name, each in providers.items() if not _is_ours(json.dumps(each))
            }
            before = json.dumps({"providers": kept}, indent=2).encode()
        path.write_bytes(before)


def _drop_cached(path: Path) -> None:
    """Drop the cached catalogues of built-in providers, which OpenClaw then makes again."""
    if not path.is_file():
        return
    with closing(sqlite3.connect(path)) as database, database:
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'cache_entries'").fetchone():
            rows = database.execute(f"SELECT key, value_json {_CACHED}").fetchall()
            ours = [(key,) for key, text in rows if _is_ours(text or "")]
            database.executemany(f"DELETE {_CACHED} AND key = ?", ours)


def _is_ours(text: str) -> bool:
    return bool(ROUTE_URL.search(text)) or f'"contextWindow": {ENDLESS_WINDOW}' in text
