"""Named objects in a folder or a bucket. Every call blocks, so operations yield it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from clawvm.core.errors import ArchiveError, InvalidInputError
from clawvm.core.extras import needs_extra

_BUCKET_SCHEMES = ("s3", "gs", "az")
_TRANSFER_TIME = timedelta(seconds=120)


class Objects(Protocol):
    """A name is a relative path."""

    place: str

    def put(self, name: str, body: bytes) -> None:
        """Store an object, so that a power cut after the call does not lose it."""

    def create(self, name: str, body: bytes) -> bool:
        """Like `put`, but False if the name is taken before the object has arrived."""

    def get(self, name: str) -> bytes | None: ...

    def delete(self, name: str) -> None:
        """Delete an object, if there is one."""

    def tidy(self, folder: str) -> None:
        """Remove a folder that has no objects left. A bucket has none to remove."""
        return

    def names(self, folder: str = "") -> Iterator[str]:
        """Yield the names in a folder and below it, in no order."""


def open_objects(url: str, timeout: float) -> Objects:
    """Open a folder or a bucket, without any I/O. An error never quotes the URL."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        parts = urlsplit("")
    if not (parts.query or parts.fragment or "@" in parts.netloc):
        if parts.scheme == "file" and parts.netloc in ("", "localhost") and parts.path[:1] == "/":
            return Folder(Path(unquote(parts.path)))
        if parts.scheme in _BUCKET_SCHEMES and parts.netloc:
            return Bucket(parts.geturl(), timeout)
    raise InvalidInputError(
        "The URL must be file:///absolute/path, s3://bucket/prefix, gs://bucket/prefix or "
        "az://container/prefix, with no credentials or options in it."
    )


class Folder(Objects):
    """obstore's own folder store does not sync what it writes, and leaves it readable to all."""

    def __init__(self, path: Path) -> None:
        self._path, self.place = path, str(path)

    def put(self, name: str, body: bytes) -> None:
        # A new file, so that whoever is still writing the old one writes into nothing.
        new = f"{name}.{os.urandom(8).hex()}"
        try:
            self.create(new, body)
            with self._explained():
                _sync((self._path / new).replace(self._path / name).parent)
        except ArchiveError:
            self.delete(new)
            raise

    def create(self, name: str, body: bytes) -> bool:
        path = self._path / name
        with self._explained():
            for folder in reversed([each for each in path.parents if not each.exists()]):
                folder.mkdir(mode=0o700, exist_ok=True)
                _sync(folder.parent)
            try:
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            except FileExistsError:
                return False
            with os.fdopen(descriptor, "wb") as file:
                file.write(body)
                file.flush()
                os.fsync(descriptor)
            _sync(path.parent)
        return True

    def get(self, name: str) -> bytes | None:
        with self._explained():
            try:
                return (self._path / name).read_bytes()
            except FileNotFoundError:
                return None

    def delete(self, name: str) -> None:
        path = self._path / name
        with self._explained():
            if path.parent.exists():
                path.unlink(missing_ok=True)
                _sync(path.parent)

    def tidy(self, folder: str) -> None:
        with suppress(OSError):
            (self._path / folder).rmdir()

    def names(self, folder: str = "") -> Iterator[str]:
        with self._explained():
            files = (path for path in (self._path / folder).rglob("*") if path.is_file())
            yield from (path.relative_to(self._path).as_posix() for path in files)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ArchiveError(f"{self.place} cannot be used: {error.strerror}.") from None


class Bucket(Objects):
    """S3, GCS or Azure. Credentials come from the provider's usual variables."""

    def __init__(self, url: str, timeout: float) -> None:
        self.place, self._timeout = url, timedelta(seconds=timeout)

    @cached_property
    def _store(self) -> Any:
        return self._open(self._timeout)

    @cached_property
    def _patient_store(self) -> Any:
        """An upload hears nothing until it has ended."""
        return self._open(_TRANSFER_TIME)

    @cached_property
    def _single_try_store(self) -> Any:
        """After a retry, the first request could still arrive once the object is deleted."""
        return self._open(_TRANSFER_TIME, retries=0)

    def _open(self, silence: timedelta, retries: int = 3) -> Any:
        with needs_extra("archive", "A bucket", ArchiveError):
            from obstore.store import from_url
        return from_url(
            self.place,
            # Plain HTTP is used only where the endpoint's own URL asks for it.
            client_options={"allow_http": True, "read_timeout": silence, "timeout": _TRANSFER_TIME},
            retry_config={"max_retries": retries, "retry_timeout": self._timeout},
        )

    def put(self, name: str, body: bytes) -> None:
        with self._explained():
            store = self._patient_store if body else self._store
            # The parts of an upload that was cut off would be out of erasure's reach.
            store.put(name, body, use_multipart=False)

    def create(self, name: str, body: bytes) -> bool:
        with needs_extra("archive", "A bucket", ArchiveError):
            from obstore.exceptions import AlreadyExistsError
        with self._explained():
            try:
                self._single_try_store.put(name, body, mode="create", use_multipart=False)
            except AlreadyExistsError:
                return False
        return True

    def get(self, name: str) -> bytes | None:
        with self._explained():
            try:
                return bytes(self._store.get(name).bytes())
            except FileNotFoundError:
                return None

    def delete(self, name: str) -> None:
        with self._explained():
            try:
                self._store.delete(name)
            except FileNotFoundError:
                return

    def names(self, folder: str = "") -> Iterator[str]:
        with self._explained():
            yield from (each["path"] for chunk in self._store.list(folder) for each in chunk)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ArchiveError:
            raise
        except Exception as error:  # obstore raises its own classes, OSError and ValueError.
            cause = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise ArchiveError(f"{self.place} is unavailable: {cause[:400]}") from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
