"""Which requests are the proxy's, and whose API they speak."""

from __future__ import annotations

from starlette.requests import Request

from clawvm.proxy.chat import Chat
from clawvm.proxy.dialect import Dialect
from clawvm.proxy.messages import Messages

CHAT, MESSAGES = Chat(), Messages()


def dialect_of(request: Request) -> Dialect | None:
    match request.scope["path"].split("/")[1:3]:
        case ["v1", "chat"]:
            return CHAT
        case ["v1", "messages"]:
            return MESSAGES
        case ["v1", "models"]:
            return MESSAGES if "anthropic-version" in request.headers else CHAT
    return None
