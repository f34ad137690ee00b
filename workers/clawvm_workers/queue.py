"""The Redis that carries RQ's jobs. It holds nothing that has to last."""

from __future__ import annotations

from typing import Any

from redis import Redis, Sentinel
from redis.connection import parse_url

from clawvm import InvalidInputError
from clawvm.store.redis.address import Address, invalid_url

SILENCE_SECONDS = 5
"""After this long with no answer, the server is taken to be gone, as when its host has died."""

_SENTINEL_SECONDS = 2


def connect_to_queue(address: Address) -> Redis:
    if address.kind == "cluster":
        raise InvalidInputError(
            "RQ does not run on Redis Cluster. Set --queue-url or CLAWVM_QUEUE_URL to any small "
            "Redis that all workers reach; it need not be durable."
        )
    limits: dict[str, Any] = dict.fromkeys(
        ("socket_timeout", "socket_connect_timeout"), SILENCE_SECONDS
    )
    try:
        if address.kind == "server":
            return Redis.from_url(address.url(), **limits)
        asking = _options(address.sentinel_url(address.seeds[0]))
        asking |= {"socket_timeout": _SENTINEL_SECONDS, "retry": None}
        sentinels: Any = Sentinel(list(address.seeds), sentinel_kwargs=asking)
        primary: Redis = sentinels.master_for(address.primary, **limits | _options(address.url()))
        return primary
    except (ValueError, TypeError):
        raise invalid_url() from None


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = dict(parse_url(url))  # type: ignore[no-untyped-call]
    if options.pop("connection_class", None):
        options["ssl"] = True
    return {name: value for name, value in options.items() if name not in ("host", "port")}
