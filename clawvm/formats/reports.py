"""Reads what a provider reports of a request: its real size, or why it was refused."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.formats.providers import PROFILES

_MOST_TOKENS = 10**9
_ERROR_CHARS = 4_000
_TOO_LARGE, _TOO_MANY_REQUESTS = 413, 429
_THINKING = re.compile(
    r"(?is)signature.*thinking|thinking.*(signature|cannot be modified|match)|expected `thinking`"
)
_SERVER_TOOL = re.compile(
    r"\w+_tool_use|(web_search|file_search|code_interpreter|image_generation|mcp)_call"
)


class Overflow(NamedTuple):
    """The size of a request that was too long, and the limit. Zeros if the error gives neither."""

    tokens: int = 0
    allowed: int = 0
    over: int = 0
    """How many tokens too many it had, if that is all that the error gives."""


def input_tokens(usage: Any) -> int:
    """Return the input tokens in a number, a usage or a whole reply, or 0 if it does not tell."""
    reply, usage = usage, _field(usage, "usage") or usage
    tokens = usage
    if not isinstance(usage, int | None):
        if _took_several_passes(reply, usage):
            return 0
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        found = [_field(usage, "prompt_tokens")]
        found = [n for n in found if n is not None] or [_field(usage, name) for name in names]
        whole = type(found[0]) is int and all(isinstance(n, int | None) for n in found)
        tokens = sum(n or 0 for n in found) if whole else -1
    if isinstance(tokens, bool) or not 0 <= (tokens or 0) < _MOST_TOKENS:
        raise InvalidInputError(
            "usage must be a number of input tokens, or have prompt_tokens or input_tokens."
        )
    return tokens or 0


def _took_several_passes(reply: Any, usage: Any) -> bool:
    """Tell whether a server's tool made the usage a sum of passes over a growing request."""
    tools, passes = _field(usage, "server_tool_use"), _field(usage, "iterations")
    parts = _field(reply, "content") or _field(reply, "output")
    kinds = [str(_field(part, "type")) for part in parts] if isinstance(parts, list) else []
    return (
        any(_field(tools, f"web_{name}_requests") for name in ("search", "fetch"))
        or (isinstance(passes, list) and len(passes) > 1)
        or any(map(_SERVER_TOOL.fullmatch, kinds))
    )


def overflow_in(error: Any) -> Overflow | None:
    """Return the overflow that an error reports, or None if it is another kind of error."""
    text, status = _text_of(error), getattr(error, "status_code", None)
    if status == _TOO_MANY_REQUESTS or _says("throttled", text):
        return None
    if status != _TOO_LARGE and not _says("overflow", text):
        return None
    sizes = _sizes_in(text)
    limit, output, over = (sizes.get(name, 0) for name in ("limit", "output", "over"))
    tokens = sizes.get("input") or sizes.get("total", output) - output or (over and limit + over)
    # A server blames the room for the reply even when the input has taken most of the window.
    if 0 < limit <= output or (_says("reply_too_long", text) and tokens <= output):
        return None
    return Overflow(tokens, limit - output) if 0 < limit - output < tokens else Overflow(over=over)


def _says(fact: str, text: str) -> bool:
    return any(pattern.search(text) for pattern in _patterns(fact))


def _sizes_in(text: str) -> dict[str, int]:
    for pattern in _patterns("sizes"):
        if found := pattern.search(text):
            return {name: int(n.replace(",", "")) for name, n in found.groupdict().items() if n}
    return {}


@cache
def _patterns(fact: str) -> list[re.Pattern[str]]:
    """Compile every provider's patterns for one field of the profiles."""
    number = r"(?<![0-9])(?P<\1>[0-9]{1,3}(?:,[0-9]{3}){1,2}|[0-9]{1,9})"
    patterns = (pattern for profile in PROFILES.values() for pattern in getattr(profile, fact))
    return [re.compile(re.sub(r"<(\w+)>", number, each), re.I | re.S) for each in patterns]


def refuses_thinking(error: Any) -> bool:
    """Tell whether an error says that the request's signed thinking is invalid."""
    return bool(_THINKING.search(_text_of(error)))


def _text_of(error: Any) -> str:
    return f"{error} {getattr(error, 'body', '')}"[:_ERROR_CHARS]


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
