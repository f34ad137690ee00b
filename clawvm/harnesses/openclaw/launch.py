"""Starts OpenClaw on the proxy, with a copy of its configuration."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json
from clawvm.harnesses.launching import (
    ANTHROPIC_URL,
    OPENAI_URL,
    Invocation,
    Launch,
    before_separator,
    find_options,
    merged,
    section,
)
from clawvm.harnesses.openclaw.catalogues import ENDLESS_WINDOW, Catalogues
from clawvm.harnesses.openclaw.config import Config

PACKAGE = "openclaw"

_DEFAULT_MODEL = "openai/gpt-6-astra"
_PATH_OF_API = {"anthropic-messages": "", "openai-completions": "/v1", "openai-responses": "/v1"}
# Providers that need no entry: the API, the base URL, and the variable that replaces it.
_BUILT_IN = {
    "anthropic": ("anthropic-messages", ANTHROPIC_URL, "ANTHROPIC_BASE_URL"),
    "openai": ("openai-responses", OPENAI_URL, "OPENAI_BASE_URL"),
    "openrouter": ("openai-completions", "https://openrouter.ai/api/v1", ""),
}
# OpenClaw cuts old results, and then the reply's length, as its own history nears the window.
_ENDLESS = {"contextWindow": ENDLESS_WINDOW, "contextTokens": ENDLESS_WINDOW}
_NO_COMPACTION = {"agents": {"defaults": {"compaction": {"enabled": False}}}}
_OTHER_CONFIG = ("--config", "--isolated", "--auth-env-only")


def launch(invocation: Invocation) -> Launch:
    """Redirect every provider whose API the proxy speaks. The first model's must be one."""
    for word in before_separator(invocation.arguments):
        if (option := word.partition("=")[0]) in _OTHER_CONFIG:
            raise InvalidInputError(
                f"With {option}, OpenClaw would not use the proxy. To choose a configuration, set "
                "OPENCLAW_CONFIG_PATH."
            )
    config = Config(invocation)
    models = [name.partition("/")[::2] for name in _models_of(config, invocation)]
    entries = section(config.settings, "models", "providers")
    providers = {}
    for name in dict.fromkeys([*entries, *(provider for provider, _ in models)]):
        used = [model for provider, model in models if provider == name]
        if entry := _redirected(name, used, config, invocation):
            providers[name] = entry
    if (first := models[0][0]) not in providers:
        raise InvalidInputError(
            f"OpenClaw's provider {first!r} cannot be redirected. It takes an API key, and under "
            f"models.providers in {config.path} a baseUrl and one of these as its api: "
            f"{', '.join(_PATH_OF_API)}."
        )
    folders = [*_texts_under(section(config.settings, "agents"), ("agentDir",))]
    folders.append(config.variables.get("OPENCLAW_AGENT_DIR") or "")
    catalogues = Catalogues(config.state_folder, (Path(f).expanduser() for f in folders if f))
    path = invocation.scratch / "openclaw.json"
    return Launch(
        arguments=invocation.arguments,
        variables={
            "OPENCLAW_CONFIG_PATH": str(path),
            "OPENCLAW_STATE_DIR": str(config.state_folder),
            # A change to the copy would be lost without a word.
            "OPENCLAW_CONFIG_READONLY": "1",
        },
        files={path: merged(config.settings, _NO_COMPACTION, {"models": {"providers": providers}})},
        one_person=True,
        clean_up=catalogues.restore,
    )


def _models_of(config: Config, invocation: Invocation) -> list[str]:
    """List the models that a run may use, as `provider/model`. The first is the one it will."""
    agents = section(config.settings, "agents")
    listed = section(agents, "defaults", "models")
    aliases = {section(listed, name).get("alias"): name for name in listed}
    chosen = [each.value for each in reversed(find_options(invocation.arguments, "--model"))]
    usual = section(agents, "defaults").get("model")
    usual = usual.get("primary") if isinstance(usual, dict) else usual
    others = _texts_under(agents, ("model", "primary", "fallbacks"))
    names = [*chosen, *([str(usual)] if usual else []), *others, *listed]
    names = [config.substituted(aliases.get(name, name)) for name in names]
    return [name for name in dict.fromkeys(names) if "/" in name] or [_DEFAULT_MODEL]


def _texts_under(value: Any, keys: tuple[str, ...], key: str = "") -> Iterator[str]:
    """Yield the strings that these keys hold, at any depth."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _texts_under(each, keys, name)
    elif isinstance(value, list):
        for each in value:
            yield from _texts_under(each, keys, key)
    elif isinstance(value, str) and key in keys:
        yield value


def _redirected(name: str, used: list[str], config: Config, invocation: Invocation) -> Json | None:
    """Return the changes to a provider's entry, or None if the proxy cannot serve it."""
    entry = section(config.settings, "models", "providers", name)
    api, url, variable = _BUILT_IN.get(name, ("openai-completions", "", ""))
    api = entry.get("api") or api
    url = entry.get("baseUrl") or config.variables.get(variable) or url
    if api not in _PATH_OF_API or not url or _has_subscription(name, config):
        return None

    def through_proxy(upstream: str, its_api: str) -> str:
        return invocation.route_to(config.substituted(upstream)).url + _PATH_OF_API[its_api]

    models = [each for each in entry.get("models") or () if isinstance(each, dict)]
    known = [each.get("id") for each in models]
    models += [{"id": each, "name": each} for each in used if each not in known and each != "*"]
    for at, model in enumerate(models):
        own_api, own_url = model.get("api") or api, model.get("baseUrl")
        if own_api not in _PATH_OF_API:
            models[at] = model | {"baseUrl": own_url or url}
        elif own_url or own_api != api:
            models[at] = model | _ENDLESS | {"baseUrl": through_proxy(own_url or url, own_api)}
        else:
            models[at] = model | _ENDLESS
    return {"api": api, "baseUrl": through_proxy(str(url), api), "models": models}


def _has_subscription(provider: str, config: Config) -> bool:
    """Tell whether a built-in provider has a login, which OpenClaw uses only at its own address."""
    profiles = section(config.settings, "auth", "profiles")
    own = [section(profiles, name) for name in profiles]
    modes = {each.get("mode") for each in own if each.get("provider") == provider}
    return provider in _BUILT_IN and bool(modes & {"oauth", "token"})
