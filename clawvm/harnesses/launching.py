"""What the launchers of all agents share. A launcher leaves the user's files as they were."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.formats.base import Json

ANTHROPIC_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com/v1"
ROUTE_URL = re.compile(r"http://127\.0\.0\.1:[0-9]+/[0-9a-f]{48}/[0-9]")
"""Matches the `Route.url` of any run."""


class Route(NamedTuple):
    """The proxy's address for one upstream. OpenAI's clients take it with `/v1` added."""

    url: str
    """It holds the token."""
    bare_url: str
    """It needs the token in `X-ClawVM-Token`."""
    token: str


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """How the user would have started the agent."""

    arguments: Sequence[str]
    variables: Mapping[str, str] = field(repr=False)
    home: Path
    folder: Path
    """The working directory."""
    scratch: Path
    """A private folder that lasts as long as the agent."""
    route_to: Callable[[str], Route]
    """Opens a way through the proxy to a base URL."""
    ask: Callable[[Sequence[str]], str]
    """Runs the agent with other arguments, and returns what it printed."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start the agent so that its requests go through the proxy."""

    arguments: Sequence[str]
    variables: Mapping[str, str] = field(repr=False)
    """Added to the user's."""
    files: Mapping[Path, Json] = field(default_factory=dict, repr=False)
    """To be written in the scratch folder, as JSON."""
    one_person: bool = False
    """Only one person can have the token, so the provider's key need not tell callers apart."""
    clean_up: Callable[[], None] | None = None
    """Undoes what the agent has kept of these settings, once it has ended."""


class Option(NamedTuple):
    """An option among the arguments, which takes up those from `start` to before `end`."""

    value: str
    start: int
    end: int


def before_separator(arguments: Sequence[str]) -> Sequence[str]:
    """Return the arguments that may be options."""
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def find_options(arguments: Sequence[str], long: str, short: str | None = None) -> list[Option]:
    """Find each use of an option that takes a value, however it is spelled."""
    found, words = [], enumerate(before_separator(arguments))
    for at, word in words:
        if word in (long, short):
            if following := next(words, None):
                found.append(Option(following[1], at, at + 2))
        elif word.startswith(f"{long}="):
            found.append(Option(word.partition("=")[2], at, at + 1))
        elif short and word.startswith(short):
            found.append(Option(word.removeprefix(short).removeprefix("="), at, at + 1))
    return found


def last_value(arguments: Sequence[str], long: str, short: str | None = None) -> str | None:
    """Return the value that an option was last given."""
    found = find_options(arguments, long, short)
    return found[-1].value if found else None


def read_settings(path: Path, parse: Callable[[str], Any]) -> Json:
    """Read one of the agent's files. One that is missing or blank has no settings."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"Cannot read {path}: {error}") from None
    return parse_settings(text, parse, str(path)) if text.strip() else {}


def parse_settings(text: str, parse: Callable[[str], Any], source: str) -> Json:
    try:
        settings = parse(text)
    except ValueError as error:
        raise InvalidInputError(f"Cannot read {source}: {error}") from None
    if not isinstance(settings, dict):
        raise InvalidInputError(f"Cannot read {source}: it must hold an object.")
    return settings


def section(settings: Any, *keys: str) -> Json:
    """Return the object under these keys, or an empty one."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def merged(*layers: Json, join_lists: bool = False) -> Json:
    """Merge objects at every depth. A later layer's value wins."""
    result: Json = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = result.get(key)
            if isinstance(earlier, dict) and isinstance(value, dict):
                value = merged(earlier, value, join_lists=join_lists)
            elif join_lists and isinstance(earlier, list) and isinstance(value, list):
                value = earlier + value
            result[key] = value
    return result


def past_http_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep requests to loopback from going to the user's HTTP proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in variables):
        return {}
    hosts = variables.get("no_proxy") or variables.get("NO_PROXY")
    if hosts != "*":
        hosts = f"{hosts},127.0.0.1" if hosts else "127.0.0.1"
    return {"no_proxy": hosts, "NO_PROXY": hosts}
