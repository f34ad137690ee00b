"""Each tenant's limits and retention. They are in Redis, so that every process obeys them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from clawvm.core.audit import record
from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Op
from clawvm.store.keys import Partition
from clawvm.store.ledger import keep_records
from clawvm.store.redis.link import Link

_FRESH_SECONDS = 2.0


class TenantSettings(BaseModel):
    """What an admin has set for one namespace. None means no limit, or keep for ever."""

    model_config = ConfigDict(frozen=True)

    requests_per_minute: PositiveInt | None = None
    stored_bytes: PositiveInt | None = None
    session_retention: PositiveInt | Literal["forever"] | None = None
    """Seconds of idleness after which a session is erased. None leaves it to the workers."""
    message_retention: PositiveInt | None = None
    """An age in seconds, like the next."""
    page_retention: PositiveInt | None = None


class Tenants:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._known: dict[str, tuple[float, TenantSettings]] = {}
        self.room: dict[str, tuple[float, int | None]] = {}
        """When each tenant's usage was last read, and the bytes that it has left."""
        self.counted: set[str] = set()
        """The tenants whose scopes are all known to have a size."""

    def recent(self, namespace: str) -> Op[TenantSettings]:
        """Return the settings as they were within the last two seconds."""
        read_at, settings = self._known.get(namespace, (0.0, None))
        if settings is None or time.monotonic() - read_at > _FRESH_SECONDS:
            return (yield from self.read(namespace))
        return settings

    def read(self, namespace: str) -> Op[TenantSettings]:
        (stored,) = yield from self._link.send(("GET", _key(namespace)))
        settings = _parse(namespace, stored)
        self._known[namespace] = time.monotonic(), settings
        return settings

    def limits(self, namespaces: Sequence[str]) -> Op[dict[str, int]]:
        """Read the limits on stored bytes of those of these tenants that have one."""
        reads = [("GET", _key(namespace)) for namespace in namespaces]
        replies = (yield from self._link.send(*reads)) if reads else []
        every = zip(namespaces, map(_parse, namespaces, replies), strict=True)
        return {namespace: each.stored_bytes for namespace, each in every if each.stored_bytes}

    def write(self, namespace: str, settings: TenantSettings) -> Op[None]:
        """Replace a namespace's settings. It works on a full Redis."""
        stored = settings.model_dump_json(exclude_none=True)
        change = record("settings", namespace, settings=settings.model_dump(exclude_none=True))
        yield from keep_records(self._link, namespace, [change], settings=stored)
        self.room.pop(namespace, None)
        self._known[namespace] = time.monotonic(), settings


def _parse(namespace: str, stored: bytes | None) -> TenantSettings:
    try:
        return TenantSettings.model_validate_json(stored or "{}")
    except ValidationError:
        raise StoreUnavailableError(f"{_key(namespace)} is damaged.", code="STORE_FORMAT") from None


def _key(namespace: str) -> str:
    return Partition(0).settings(namespace)
