"""Which requests are the proxy's, and whose API they speak."""

from __future__ import annotations

import re
from urllib.parse import unquote

from starlette.requests import Request

from clawvm.proxy.dialects import CHAT, DIALECTS, MESSAGES
from clawvm.proxy.dialects.base import Dialect

PROVIDERS_PATH = r"(?!(?:sessions|users|shared|tenant|audit)(?:/|$)|mcp$)[^/].*"
"""Matches what follows `/v1/`, unless it is one of the service's own paths."""

_PROVIDERS = re.compile(f"/v1/{PROVIDERS_PATH}")
_BY_FOLDER = {each.path.split("/")[2]: each for each in DIALECTS}
_FITTED = frozenset(each.path for each in DIALECTS)
_DOTS = re.compile(r"/\.\.?\s*(?:[/;?#\0]|$)")
_MOST_DECODINGS = 4


def dialect_of(request: Request) -> Dialect | None:
    """Find the API that a request speaks. None if it is not for the proxy."""
    if not _PROVIDERS.fullmatch(path := request.scope["path"]):
        return None
    if dialect := _BY_FOLDER.get(folder := path.split("/")[2]):
        return dialect
    if folder != "models" and not any(e.url for e in request.app.state.config.proxy.upstreams):
        return None
    return MESSAGES if "anthropic-version" in request.headers else CHAT


def takes_any_body(request: Request) -> bool:
    """Tell whether a request only passes through, so that its body need not be JSON."""
    return request.scope["path"] not in _FITTED and dialect_of(request) is not None


def may_climb(path: str) -> bool:
    """Tell whether any server could read a path as leading out of its folder."""
    for _ in range(_MOST_DECODINGS):
        if (decoded := unquote(path)) == path:
            return bool(_DOTS.search(path.replace("\\", "/")))
        path = decoded
    return True
