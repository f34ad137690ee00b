"""A request to the proxy: its body, and what it says of its sender."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.engine.outage.session import OnOutage
from clawvm.formats.base import Json
from clawvm.formats.plain import valid_text

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_ACCOUNT_HEADERS = (
    "x-goog-api-key",
    "openai-organization",
    "openai-project",
    "anthropic-organization-id",
    "anthropic-workspace-id",
)
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
# An integer of fewer digits has at most 64 bits.
_LONG_NUMBER = b"0" * 19
# orjson holds the GIL throughout, so a larger body would hold up other requests.
_MOST_AT_ONCE = 2 * 2**20


@dataclass(frozen=True, kw_only=True, repr=False)
class ProxyRequest:
    """What the proxy reads of an HTTP request. It holds keys, so its repr shows no fields."""

    body: Json
    raw: bytes
    """The body as it came, once decompressed."""
    headers: Mapping[str, str]
    query: Sequence[tuple[str, str]]
    token_digest: str
    """Stands for the ClawVM token that it came with."""
    session: str | None
    user: str | None
    one_person: bool = False
    """The token alone says whose it is."""
    remember: bool | str = False
    """As its header asks, or else the operator's setting."""
    on_outage: OnOutage = "fail"

    @property
    def model(self) -> str | None:
        """The model's name. One that is not valid is the provider's to refuse."""
        name = self.body.get("model")
        return valid_text(name[:MAX_NAME_CHARS]) if isinstance(name, str) and name else None

    @property
    def keys(self) -> list[Any]:
        """The token, the provider's key and account, and the cache key. A person may change any."""
        if self.one_person:
            return [self.token_digest, self.user, self.body.get("prompt_cache_key")]
        named = [(name, self.headers.get(name)) for name in _ACCOUNT_HEADERS]
        named += [each for each in self.query if "key" in each[0].lower()]
        named.append(("prompt_cache_key", self.body.get("prompt_cache_key")))
        return [self.token_digest, self.user, *map(self.headers.get, _KEY_HEADERS), *_given(named)]

    @property
    def person(self) -> list[Any]:
        """The end user, as the body names them to the provider."""
        named = [(name, self.body.get(name)) for name in ("user", "safety_identifier")]
        if isinstance(metadata := self.body.get("metadata"), dict):
            named.append(("user_id", metadata.get("user_id")))
        return _given(named)


def parse_body(raw: bytes, loads: Callable[..., Any] = json.loads) -> Json:
    """Parse a request's body, keeping every value exactly and every key in its place.

    `loads` is for what orjson cannot be given, and takes the hooks of `json.loads`.
    """
    try:
        body = _parse(raw, loads)
    except ValueError as error:
        raise InvalidInputError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return body


def _parse(raw: bytes, loads: Callable[..., Any]) -> Any:
    # orjson is faster, but it rounds integers above 64 bits and refuses lone surrogates.
    if len(raw) <= _MOST_AT_ONCE and _LONG_NUMBER not in raw.translate(_DIGITS_AS_ZEROS):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(raw)
    return loads(raw, parse_constant=_finite, parse_float=_finite)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number[:20]} is not a finite number")
    return value


def _given(named: list[Any]) -> list[Any]:
    return [[name, value] for name, value in named if value not in (None, "")]
