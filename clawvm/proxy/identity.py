"""The parts of a request that tell one caller from another."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request

from clawvm.formats.base import Json

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_ACCOUNT_HEADERS = (
    "x-goog-api-key",
    "openai-organization",
    "openai-project",
    "anthropic-organization-id",
    "anthropic-workspace-id",
)


def keys_of(request: Request, body: Json) -> list[Any]:
    """The provider's key and account, and the cache key: what one person may change."""
    named = [(name, request.headers.get(name)) for name in _ACCOUNT_HEADERS]
    named += [each for each in request.query_params.multi_items() if "key" in each[0].lower()]
    named.append(("prompt_cache_key", body.get("prompt_cache_key")))
    return [*map(request.headers.get, _KEY_HEADERS), *_given(named)]


def person_of(body: Json) -> list[Any]:
    """The end user, as the body names them to the provider."""
    named = [(name, body.get(name)) for name in ("user", "safety_identifier")]
    if isinstance(metadata := body.get("metadata"), dict):
        named.append(("user_id", metadata.get("user_id")))
    return _given(named)


def _given(named: list[Any]) -> list[Any]:
    return [[name, value] for name, value in named if value not in (None, "")]
