"""The manifest: the store's format version, and its number of partitions."""

from __future__ import annotations

from contextlib import suppress

import orjson

from clawvm.core.errors import NewerFormatError, StoreUnavailableError
from clawvm.core.events.codec import FORMAT_VERSION
from clawvm.store.effects import Op
from clawvm.store.keys import MANIFEST, PARTITIONS
from clawvm.store.redis.link import Link, Script

_REPLACE = Script("manifest", allow_oom=True)


class Manifest:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._stored = b""
        self.partitions = 0
        """0 until it has been read."""
        self.is_current = False
        """Whether it names this release's format, so that this release may write."""

    def read(self) -> Op[None]:
        """Read the manifest, and create it if the store is new."""
        (stored,) = yield from self._link.send(("GET", MANIFEST))
        yield from self.accept_or_create(stored)

    def accept_or_create(self, stored: bytes | None) -> Op[None]:
        """Take in what a read of the manifest returned, which is None for a new store."""
        if stored is None:
            self._stored, self.partitions = b"", self.partitions or PARTITIONS
            self.is_current = False
            with suppress(StoreUnavailableError):  # A Redis that refuses writes can still be read.
                stored = yield from self._replace()
        if stored is not None:
            self.accept(stored)

    def accept(self, stored: bytes) -> None:
        """Take in the stored manifest, or raise if this release cannot read such a store."""
        try:
            manifest = orjson.loads(stored)
            if manifest["format"] > FORMAT_VERSION:
                raise NewerFormatError.of(f"its manifest has format version {manifest['format']}")
            self.partitions = int(manifest["partitions"])
        except (ValueError, KeyError, TypeError):
            raise StoreUnavailableError(f"{MANIFEST} is damaged.", code="STORE_FORMAT") from None
        self._stored, self.is_current = stored, manifest["format"] == FORMAT_VERSION

    def upgrade(self) -> Op[None]:
        """Name this release's format, before its first write. Older releases then stay out."""
        while not self.is_current:
            self.accept((yield from self._replace()))

    def _replace(self) -> Op[bytes]:
        ours = orjson.dumps({"format": FORMAT_VERSION, "partitions": self.partitions})
        return self._link.call(_REPLACE, [MANIFEST], [self._stored, ours])
