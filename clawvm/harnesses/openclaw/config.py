"""Finds and reads OpenClaw's configuration."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

import json5
from dotenv import dotenv_values

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.harnesses.launching import (
    Invocation,
    before_separator,
    last_value,
    merged,
    read_settings,
    section,
)

_MOST_NESTED_INCLUDES = 10
_REFERENCE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")


class Config:
    """The user's configuration, with its includes in place."""

    def __init__(self, invocation: Invocation) -> None:
        given, arguments = invocation.variables, invocation.arguments
        profile = last_value(arguments, "--profile") or given.get("OPENCLAW_PROFILE")
        if "--dev" in before_separator(arguments)[:1]:
            profile = "dev"
        name = ".openclaw" if profile in (None, "", "default") else f".openclaw-{profile}"
        usual = Path(given.get("OPENCLAW_HOME") or invocation.home, name)
        self.state_folder = Path(given.get("OPENCLAW_STATE_DIR") or usual).expanduser()
        chosen = given.get("OPENCLAW_CONFIG_PATH")
        self.path = Path(chosen).expanduser() if chosen else self.state_folder / "openclaw.json"
        others = [Path(r) for r in given.get("OPENCLAW_INCLUDE_ROOTS", "").split(os.pathsep) if r]
        self._roots = [each.expanduser().resolve() for each in (self.path.parent, *others)]
        self.settings: Json = self._expanded(read_settings(self.path, _parse), self.path, 0)
        # A project's own .env is left out: it must not choose where the user's key is sent.
        in_file = dotenv_values(self.state_folder / ".env", interpolate=False)
        self.variables: Json = section(self.settings, "env", "vars") | in_file | dict(given)

    def substituted(self, text: str) -> str:
        """Replace each `${NAME}` that has a value."""
        return _REFERENCE.sub(lambda found: str(self.variables.get(found[1]) or found[0]), text)

    def _expanded(self, value: Any, source: Path, depth: int) -> Any:
        if isinstance(value, list):
            return [self._expanded(each, source, depth) for each in value]
        if not isinstance(value, dict):
            return value
        own = {k: self._expanded(v, source, depth) for k, v in value.items() if k != "$include"}
        names = value.get("$include", [])
        layers = [
            self._included((source.parent / str(name)).resolve(), depth + 1)
            for name in (names if isinstance(names, list) else [names])
        ]
        if len(layers) == 1 and not own:
            return layers[0]
        if not all(isinstance(each, dict) for each in layers):
            raise InvalidInputError(f"{source} merges an include that is not an object.")
        return merged(*layers, own, join_lists=True)

    def _included(self, path: Path, depth: int) -> Any:
        if depth > _MOST_NESTED_INCLUDES:
            raise InvalidInputError(f"The includes of {self.path} are circular or nest too deep.")
        if not (path.is_file() and any(map(path.is_relative_to, self._roots))):
            raise InvalidInputError(f"{self.path} includes {path}, which is not in its folder.")
        # An include may hold a value of any type.
        held = read_settings(path, lambda text: {"value": _parse(text)})
        return self._expanded(held.get("value", {}), path, depth)


def _parse(text: str) -> Any:
    try:
        return json.loads(text)  # Most are plain JSON, which this reads far faster.
    except ValueError:
        return json5.loads(text)
