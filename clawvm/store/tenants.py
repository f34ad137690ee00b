"""Each tenant's limits and retention. They are in Redis, so that every process obeys them."""

from __future__ import annotations

import time

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Op
from clawvm.store.keys import Partition, escape
from clawvm.store.redis.link import Link, Script

_FRESH_SECONDS = 2.0
_SET = Script("set", allow_oom=True, durable=True)


class TenantSettings(BaseModel):
    """What an admin has set for one namespace. None means no limit, or keep for ever."""

    model_config = ConfigDict(frozen=True)

    requests_per_minute: PositiveInt | None = None
    stored_bytes: PositiveInt | None = None
    session_retention: PositiveInt | None = None
    """Seconds of idleness after which a session is erased. The next two are ages, in seconds."""
    message_retention: PositiveInt | None = None
    page_retention: PositiveInt | None = None


class Tenants:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._known: dict[str, tuple[float, TenantSettings]] = {}

    def recent(self, namespace: str) -> Op[TenantSettings]:
        """Return the settings as they were within the last two seconds."""
        read_at, settings = self._known.get(namespace, (0.0, None))
        if settings is None or time.monotonic() - read_at > _FRESH_SECONDS:
            return (yield from self.read(namespace))
        return settings

    def read(self, namespace: str) -> Op[TenantSettings]:
        (stored,) = yield from self._link.send(("GET", _key(namespace)))
        try:
            settings = TenantSettings.model_validate_json(stored or "{}")
        except ValidationError:
            problem = f"{_key(namespace)} is damaged."
            raise StoreUnavailableError(problem, code="STORE_FORMAT") from None
        self._known[namespace] = time.monotonic(), settings
        return settings

    def write(self, namespace: str, settings: TenantSettings) -> Op[None]:
        """Replace a namespace's settings. It works on a full Redis."""
        stored = settings.model_dump_json(exclude_none=True)
        yield from self._link.call(_SET, [_key(namespace)], [stored])
        self._known[namespace] = time.monotonic(), settings


def _key(namespace: str) -> str:
    return f"{Partition(0).prefix}:{escape(namespace)}:settings"
