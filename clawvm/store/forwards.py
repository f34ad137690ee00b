"""Where a response id that the proxy gave out leads at the provider. These keys hold only ids."""

from __future__ import annotations

from clawvm.store.effects import Op
from clawvm.store.log import Log

# For as long as OpenAI keeps a response.
_SECONDS = 30 * 24 * 3600


def put(log: Log, key: str, value: bytes) -> Op[None]:
    yield from log.link.send(("SET", key, value, "EX", _SECONDS))


def get(log: Log, key: str) -> Op[bytes | None]:
    (value,) = yield from log.link.send(("GET", key))
    return bytes(value) if value else None
