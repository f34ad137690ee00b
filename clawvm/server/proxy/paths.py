"""Which requests are the proxy's, and whose API they speak."""

from __future__ import annotations

from starlette.requests import Request

from clawvm.proxy.dialects import CHAT, DIALECTS, MESSAGES
from clawvm.proxy.dialects.base import Dialect

_BY_FOLDER = {tuple(each.path.split("/")[1:3]): each for each in DIALECTS}


def dialect_of(request: Request) -> Dialect | None:
    """Find the API that a request speaks. None if it is not for the proxy."""
    folder = tuple(request.scope["path"].split("/")[1:3])
    if folder == ("v1", "models"):
        return MESSAGES if "anthropic-version" in request.headers else CHAT
    return _BY_FOLDER.get(folder)
