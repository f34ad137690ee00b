"""Reads what a provider reports of a request: its real size, or why it was refused."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError

_MOST_TOKENS = 10**9
_ERROR_CHARS = 4_000
_N = r"\d{1,9}"
_OVERFLOW = re.compile(
    r"(?i)context[_ ]length[_ ]exceeded|maximum context length|(prompt|input) is too long"
    r"|exceeds? (the )?(available )?context (limit|window|size)|exceed the configured limit"
    r"|input token count.{0,40}exceeds"
)
_SIZES = tuple(
    re.compile(pattern, re.S)
    for pattern in (
        rf"(?P<input>{_N}) tokens > (?P<limit>{_N})",
        rf"(?P<input>{_N}) \+ (?P<output>{_N}) > (?P<limit>{_N})",
        rf"(?:length is|limit of) (?P<limit>{_N}).*?resulted in (?P<input>{_N})",
        rf"length is (?P<limit>{_N}).*?\((?P<input>{_N}) in the messages, (?P<output>{_N}) in the",
        rf"count \((?P<input>{_N})\).*?allowed \((?P<limit>{_N})\)",
    )
)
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
    text = _text_of(error)
    if not _OVERFLOW.search(text):
        return None
    for pattern in _SIZES:
        if found := pattern.search(text):
            sizes = {name: int(size) for name, size in found.groupdict().items()}
            if (allowed := sizes["limit"] - sizes.get("output", 0)) <= 0:
                return None  # The room asked for the reply is at fault.
            if allowed < sizes["input"]:
                return Overflow(sizes["input"], allowed)
    return Overflow()


def refuses_thinking(error: Any) -> bool:
    """Tell whether an error says that the request's signed thinking is invalid."""
    return bool(_THINKING.search(_text_of(error)))


def _text_of(error: Any) -> str:
    return f"{error} {getattr(error, 'body', '')}"[:_ERROR_CHARS]


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
