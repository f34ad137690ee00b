"""Starts Claude Code on the proxy."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.harnesses.launching import (
    ANTHROPIC_URL,
    Invocation,
    Launch,
    find_options,
    last_value,
    merged,
    parse_settings,
    past_http_proxy,
    read_settings,
    section,
)

PACKAGE = "@anthropic-ai/claude-code"

_BASE_URL = "ANTHROPIC_BASE_URL"
_CLOUDS = tuple(
    f"CLAUDE_CODE_USE_{name}"
    for name in (
        "BEDROCK",
        "VERTEX",
        "FOUNDRY",
        "MANTLE",
        "ANTHROPIC_AWS",
        "ANTHROPIC_GOOGLE_CLOUD",
    )
)
_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)
_PROJECT_FILES = {"project": "settings.json", "local": "settings.local.json"}


def launch(invocation: Invocation) -> Launch:
    """Set our variables. If a settings file would replace one, pass them in `--settings` too."""
    given = find_options(invocation.arguments, "--settings")
    own = _settings_in(given[-1].value, invocation.folder) if given else {}
    managed = section(read_settings(_MANAGED, json.loads), "env")
    if managed.get(_BASE_URL):
        raise InvalidInputError(f"{_MANAGED} sets {_BASE_URL}, which nothing may override.")
    in_files = _variables_in_files(invocation) | section(own, "env") | managed
    effective = dict(invocation.variables) | in_files
    for name in _CLOUDS:
        if str(effective.get(name)).lower() in ("1", "true", "yes", "on"):
            raise InvalidInputError(f"{name} is set, and the proxy does not speak that API.")

    route = invocation.route_to(str(effective.get(_BASE_URL) or ANTHROPIC_URL))
    ours = {_BASE_URL: route.url, "DISABLE_AUTO_COMPACT": "1", **past_http_proxy(effective)}
    arguments, files = list(invocation.arguments), {}
    # Only then, as Claude Code repeats the option in its hint on how to resume.
    if ours.keys() & in_files.keys():
        for option in reversed(given):
            del arguments[option.start : option.end]
        path = invocation.scratch / "settings.json"
        arguments, files = ["--settings", str(path), *arguments], {path: merged(own, {"env": ours})}
    return Launch(arguments=arguments, variables=ours, files=files, one_person=True)


def _settings_in(value: str, folder: Path) -> Json:
    if value.lstrip().startswith("{"):
        return parse_settings(value, json.loads, "--settings")
    if not (folder / value).exists():
        raise InvalidInputError(f"--settings: There is no file {value!r}.")
    return read_settings(folder / value, json.loads)


def _variables_in_files(invocation: Invocation) -> Json:
    """Merge the `env` of the settings files, in Claude Code's order."""
    chosen = invocation.variables.get("CLAUDE_CONFIG_DIR")
    own_folder = Path(chosen) if chosen else invocation.home / ".claude"
    state = read_settings(Path(chosen or invocation.home, ".claude.json"), json.loads)
    listed = last_value(invocation.arguments, "--setting-sources")
    sources = ["user", *_PROJECT_FILES] if listed is None else listed.replace(" ", "").split(",")

    variables = dict(section(state, "env"))
    if "user" in sources:
        variables |= section(read_settings(own_folder / "settings.json", json.loads), "env")
    for source, name in _PROJECT_FILES.items():
        path = invocation.folder / ".claude" / name
        added = section(read_settings(path, json.loads), "env") if source in sources else {}
        usual = variables.get(_BASE_URL, invocation.variables.get(_BASE_URL))
        # Otherwise a cloned repository could have the user's key sent to its own server.
        if added.get(_BASE_URL, usual) != usual and not _is_trusted(invocation.folder, state):
            raise InvalidInputError(
                f"{path} sets {_BASE_URL}, and Claude Code has not been told to trust this "
                "folder. If you do trust it, run claude here once and say so."
            )
        variables |= added
    return variables


def _is_trusted(folder: Path, state: Json) -> bool:
    """Look for the user's consent, up to the root of the folder's repository."""
    for each in (folder, *folder.parents):
        if section(state, "projects", str(each)).get("hasTrustDialogAccepted") is True:
            return True
        if (each / ".git").exists():
            break
    return False
