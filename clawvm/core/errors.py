"""Defines every error that ClawVM raises. Codes are stable; messages are for people."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

DAMAGE = ("STORE_FORMAT", "ARCHIVE_MISSING", "ARCHIVE_DAMAGED")
"""The codes that say that one scope cannot be read, and that trying again will not help."""


class ClawVMError(Exception):
    """Base of all ClawVM errors. `code` names the cause and never changes."""

    code = "ERROR"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class InvalidInputError(ClawVMError):
    """The input is malformed or past a limit. Nothing was stored."""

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
        """Position of the offending message in the list that was passed, from 0."""
        self.line = line
        """Line of the offending file, from 1."""


class BudgetError(ClawVMError):
    """What must be in every request does not fit. The input was stored."""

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
    """The session belongs to another user."""

    code = "ACCESS_DENIED"


class LimitExceededError(ClawVMError):
    """The tenant is over its limit on stored bytes or on requests. Nothing was stored."""

    code = "STORAGE_LIMIT"

    def __init__(
        self, message: str, *, code: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after
        """In how many seconds the request may be repeated, if waiting helps."""


class StoreUnavailableError(ClawVMError):
    """Redis cannot be reached, is full, or holds data that this version cannot read."""

    code = "STORE_UNAVAILABLE"


class ArchiveError(StoreUnavailableError):
    """The archive cannot be reached, or a session's object in it is missing or damaged."""

    code = "ARCHIVE_UNAVAILABLE"


class NewerFormatError(StoreUnavailableError):
    """The store holds something that only a newer ClawVM can read."""

    code = "STORE_FORMAT"

    @classmethod
    def of(cls, cause: str) -> NewerFormatError:
        return cls(f"This store was written by a newer ClawVM: {cause}. Upgrade ClawVM to read it.")


class WriteRejectedError(ClawVMError):
    """A write was refused as a whole. `code` says why, and nothing changed."""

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
        """Position of the failed operation in its transaction, from 0."""
        self.page = page


class ConflictError(WriteRejectedError):
    """The write would have overwritten something. Start again from `version` and `content`."""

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
        """The page's current version; None if there is no such page."""
        self.content = content
