"""Starts Codex on the proxy."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.harnesses.launching import (
    OPENAI_URL,
    Invocation,
    Launch,
    before_separator,
    find_options,
    last_value,
    merged,
    read_settings,
    section,
)

PACKAGE = "@openai/codex"

_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_TOKEN_VARIABLE = "CLAWVM_RUN_TOKEN"
# Codex has no switch for it, and compares this with the usage that the provider reports.
_NO_COMPACTION = "model_auto_compact_token_limit=1000000000"


def launch(invocation: Invocation) -> Launch:
    """Redirect the user's own provider. Under another's name, Codex would hide their sessions."""
    config = _config_of(invocation)
    name = str(config.get("model_provider", "openai"))
    if "--oss" in before_separator(invocation.arguments):
        name = "--oss"
    if name == "openai":
        # It takes no headers, so the token has to be in an argument, where `ps` shows it.
        route = invocation.route_to(str(config.get("openai_base_url") or _url_of_login(invocation)))
        redirection = f'openai_base_url="{route.url}/v1"'
        return Launch(arguments=_overridden(invocation.arguments, redirection), variables={})

    provider = section(config, "model_providers", name)
    if not provider or "aws" in provider:
        raise InvalidInputError(
            f"Codex's provider {name!r} cannot be redirected. It takes OpenAI, or an entry with a "
            "base_url under model_providers in config.toml."
        )
    if "." in name or "=" in name:
        raise InvalidInputError(f"Codex's -c cannot name the provider {name!r}. Rename it.")
    default = OPENAI_URL
    if provider.get("requires_openai_auth") and not provider.get("base_url"):
        default = _url_of_login(invocation)
    route = invocation.route_to(str(provider.get("base_url") or default))
    settings = (
        f'model_providers.{name}.base_url="{route.bare_url}/v1"',
        f'model_providers.{name}.env_http_headers.X-ClawVM-Token="{_TOKEN_VARIABLE}"',
    )
    return Launch(
        arguments=_overridden(invocation.arguments, *settings),
        variables={_TOKEN_VARIABLE: route.token},
        one_person=True,
    )


def _config_of(invocation: Invocation) -> Json:
    arguments = invocation.arguments
    home = Path(invocation.variables.get("CODEX_HOME") or invocation.home / ".codex")
    files = [_SYSTEM_CONFIG]
    if "--ignore-user-config" not in before_separator(arguments):
        files.append(home / "config.toml")
        if profile := last_value(arguments, "--profile", "-p"):
            files.append(home / f"{profile}.config.toml")
    overrides = [_override(each.value) for each in find_options(arguments, "--config", "-c")]
    return merged(*(read_settings(path, tomllib.loads) for path in files), *overrides)


def _override(text: str) -> Json:
    """Read `a.b=value` as Codex does: a value that is not TOML is a string."""
    path, _, given = text.partition("=")
    value: Any
    try:
        value = tomllib.loads(f"value={given}")["value"]
    except tomllib.TOMLDecodeError:
        value = given.strip().strip("\"'")
    first, *rest = path.strip().split(".")
    for key in reversed(rest):
        value = {key: value}
    return {first: value}


def _url_of_login(invocation: Invocation) -> str:
    """Ask Codex how it is logged in, as the login may be in the system's keyring."""
    if invocation.variables.get("CODEX_API_KEY") and "exec" in invocation.arguments:
        return OPENAI_URL
    return _CHATGPT_URL if "using ChatGPT" in invocation.ask(["login", "status"]) else OPENAI_URL


def _overridden(arguments: Sequence[str], *settings: str) -> list[str]:
    """Add settings after the user's last one. A subcommand's replace those that come before it."""
    given = find_options(arguments, "--config", "-c")
    at = given[-1].end if given else 0
    ours = [word for setting in (*settings, _NO_COMPACTION) for word in ("-c", setting)]
    return [*arguments[:at], *ours, *arguments[at:]]
