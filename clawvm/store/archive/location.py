"""Where a store's archive is, and the check that a process was given the right place.

Redis holds the name of an empty object that marks its archive. Without that check, a process with
another folder would strand the sessions that it archived, and take an erasure for done.
"""

from __future__ import annotations

import os
from functools import partial

from clawvm.core.environment import Environment, blaming
from clawvm.core.errors import ArchiveError
from clawvm.store.archive.objects import Folder, Objects, open_objects
from clawvm.store.disk import private_folder
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import ARCHIVE
from clawvm.store.redis.link import Link, Script

_SET = Script("set", allow_oom=True, durable=True)


class Archive:
    def __init__(self, link: Link) -> None:
        self._link, self._configured = link, None
        if url := Environment.read().archive_url:
            with blaming("CLAWVM_ARCHIVE_URL"):
                self._configured = open_objects(url, link.timeout)

    @property
    def objects(self) -> Objects | None:
        """None if this process cannot reach the archive itself, and has to ask a worker."""
        if self._configured:
            return self._configured
        folder = private_folder(self._link)
        return Folder(folder.resolve().parent / "archive") if folder else None

    def is_in_use(self) -> Op[bool]:
        return (yield from self._link.send(("EXISTS", ARCHIVE))) == [1]

    def checked(self) -> Op[Objects]:
        """Return the objects, once they are known to be this store's. The first use marks them."""
        objects = self._required()
        (mark,) = yield from self._link.send(("GET", ARCHIVE))
        mark = mark or (yield from self._first_mark(objects))
        if (yield Blocking(partial(objects.get, mark.decode()))) is None:
            raise ArchiveError(
                f"{objects.place} is not the archive of this Redis: it has no {mark.decode()}. "
                "Check CLAWVM_ARCHIVE_URL and its volume. If the archive is lost for good, start "
                "a new one with `clawvm archive --adopt`."
            )
        return objects

    def adopt(self) -> Op[None]:
        """Take this place for the archive, whichever one was used before."""
        yield from self._mark(self._required())

    def _first_mark(self, objects: Objects) -> Op[bytes]:
        is_used = yield Blocking(lambda: next(objects.names("sessions"), None))
        if is_used and not (yield from self.is_in_use()):
            raise ArchiveError(
                f"{objects.place} holds sessions that this Redis does not know, so no erasure "
                "would reach them. Choose an empty place, or delete them if their Redis is gone."
            )
        return (yield from self._mark(objects, "NX"))

    def _mark(self, objects: Objects, *condition: str) -> Op[bytes]:
        mark = f"clawvm-archive-{os.urandom(8).hex()}"
        yield Blocking(partial(objects.put, mark, b""))
        yield from self._link.call(_SET, [ARCHIVE], [mark, *condition])
        stored: bytes = (yield from self._link.send(("GET", ARCHIVE)))[0]
        return stored

    def _required(self) -> Objects:
        if not (objects := self.objects):
            raise ArchiveError("There is no archive. Set CLAWVM_ARCHIVE_URL.")
        return objects
