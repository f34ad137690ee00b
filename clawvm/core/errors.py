"""Defines every error that ClawVM raises. Codes are stable; messages are for people."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

DAMAGE = ("STORE_FORMAT", "ARCHIVE_MISSING", "ARCHIVE_DAMAGED")
"""The codes that say that one scope cannot be read, and that trying again will not help."""


class ClawVMError(Exception):
    """The base of all errors. Its `code` names the cause, and never changes."""

    code = "ERROR"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class InvalidInputError(ClawVMError):
    """The input is wrong, and nothing was stored.

    The code is `INVALID_INPUT`, `TOO_LARGE`, `NOT_FOUND`, `NOT_A_TRANSCRIPT` or `SESSION_ERASED`.
    """

    code = "INVALID_INPUT"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        index: int | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(message, code=code)
        self.index = index
        """The message at fault, from 0."""
        self.line = line
        """The file's line at fault, from 1."""


class BudgetError(ClawVMError):
    """What must be in every request does not fit (`BUDGET_EXCEEDED`). The input was stored."""

    code = "BUDGET_EXCEEDED"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        pages: Mapping[str, int] | None = None,
        shortfall: int = 0,
    ) -> None:
        super().__init__(message, code=code)
        self.pages = dict(pages or {})
        """The pages that must be sent, each with its size."""
        self.shortfall = shortfall
        """By how much they exceed the limit."""


class AccessDeniedError(ClawVMError):
    """The session belongs to another user (`ACCESS_DENIED`)."""

    code = "ACCESS_DENIED"


class LimitExceededError(ClawVMError):
    """The tenant is over its limit on bytes (`STORAGE_LIMIT`) or requests. Nothing was stored."""

    code = "STORAGE_LIMIT"

    def __init__(
        self, message: str, *, code: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after
        """How many seconds to wait, if waiting helps."""


class StoreUnavailableError(ClawVMError):
    """Redis could not do it. Retrying `assemble`, or a write with a `key`, is safe.

    Redis is unreachable (`STORE_UNAVAILABLE`), full (`STORE_FULL`), short of replicas
    (`STORE_UNCONFIRMED`), too busy with this scope (`STORE_CONTENDED`), or holds newer or damaged
    data (`STORE_FORMAT`).
    """

    code = "STORE_UNAVAILABLE"


class ArchiveError(StoreUnavailableError):
    """The archive is unreachable (`ARCHIVE_UNAVAILABLE`), or has lost a session.

    The code is then `ARCHIVE_MISSING` or `ARCHIVE_DAMAGED`.
    """

    code = "ARCHIVE_UNAVAILABLE"


class NewerFormatError(StoreUnavailableError):
    """The store holds something that only a newer ClawVM can read."""

    code = "STORE_FORMAT"

    @classmethod
    def of(cls, cause: str) -> NewerFormatError:
        return cls(f"This store was written by a newer ClawVM: {cause}. Upgrade ClawVM to read it.")


class WriteRejectedError(ClawVMError):
    """A transaction was refused, and nothing changed.

    The code names the failed check, or is `KEY_REUSED` if its key was used for other writes.
    """

    code = "WRITE_REJECTED"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        index: int | None = None,
        page: str | None = None,
    ) -> None:
        super().__init__(message, code=code)
        self.index = index
        """The operation at fault, from 0."""
        self.page = page
        """That operation's page."""


class ConflictError(WriteRejectedError):
    """The write would have overwritten something.

    The code is `VERSION_CONFLICT`, `DESTRUCTIVE_OP`, `ALREADY_EXISTS` or `NOT_FOUND`.
    """

    code = "VERSION_CONFLICT"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        index: int | None = None,
        page: str | None = None,
        version: int | None = None,
        content: Any = None,
    ) -> None:
        super().__init__(message, code=code, index=index, page=page)
        self.version = version
        """The page's current version, if it has one."""
        self.content = content
        """The page's current content."""
