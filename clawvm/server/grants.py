"""The service's own tokens, as `CLAWVM_TOKENS` and the file `CLAWVM_TOKENS_FILE` list them."""

from __future__ import annotations

import json
import logging
import re
import time
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS

Role = Literal["read", "agent", "admin"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]

GRANTS_HINT = (
    'It must be a JSON list of objects with "token", "namespace", "role" and optionally "user", '
    '"name" and "expires".'
)

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d))?")
_FRESH_SECONDS = 1.0
_MOST_RETIRED = 1_000

_log = logging.getLogger("clawvm.server")


class Grant(BaseModel):
    """One token, and what it may reach."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    token: str = Field(min_length=16, pattern=r"^[!-~]+$", repr=False)
    namespace: Name
    role: Role
    user: Name | None = None
    name: Name | None = None
    """Several tokens may share one, as the old and the new do during a rotation."""
    expires: datetime | None = None

    @field_validator("expires", mode="before")
    @classmethod
    def _with_a_zone(cls, given: object) -> datetime | None:
        if given is None:
            return None
        if not (moment := _MOMENT.fullmatch(str(given).upper())):
            raise ValueError("Write a date, as 2030-01-31, or a time, as 2030-01-31T18:00:00Z")
        return datetime.fromisoformat(moment[0] if moment["time"] else f"{moment[0]}T00:00:00Z")

    @model_validator(mode="after")
    def _with_a_name_fit_for_logs(self) -> Self:
        if self.name and (self.token in self.name or not self.name.isprintable()):
            raise ValueError("The name must be printable, and must not hold the token")
        return self


def _distinct(grants: tuple[Grant, ...]) -> tuple[Grant, ...]:
    if len({grant.token for grant in grants}) < len(grants):
        raise ValueError("The same token is listed twice")
    return grants


Grants = Annotated[tuple[Grant, ...], AfterValidator(_distinct)]


class TokensFile:
    """A file of grants that may change while the service runs."""

    def __init__(self, path: Path, fixed: tuple[Grant, ...] = ()) -> None:
        """Read the file, which must be valid now. It may not repeat a token of `fixed`."""
        self._path, self._fixed = path, {grant.token for grant in fixed}
        self._content = self._read()
        self._grants = self._parse(self._content)
        self._read_at = time.monotonic()
        self._problem = ""
        self._retired = deque[str](maxlen=_MOST_RETIRED)

    @property
    def secrets(self) -> set[str]:
        """The tokens in force, and those that were removed most recently."""
        return {grant.token for grant in self._grants}.union(self._retired)

    def current(self) -> tuple[Grant, ...]:
        """Return the last valid list. It is the same object until the file changes."""
        if time.monotonic() - self._read_at >= _FRESH_SECONDS:
            self._read_at = time.monotonic()
            try:
                self._reload()
            except InvalidInputError as error:
                if str(error) != self._problem:
                    _log.error("%s The tokens last read stay in force.", str(error))
                self._problem = str(error)
        return self._grants

    def _reload(self) -> None:
        # A swapped symlink or a quick rewrite can leave the size and the time as they were.
        content = self._read()
        if content == self._content and not self._problem:
            return
        grants = self._parse(content)
        self._retired.extend({old.token for old in self._grants} - {new.token for new in grants})
        self._content, self._grants, self._problem = content, grants, ""
        _log.info("Read the tokens file again.", extra={"fields": {"tokens": len(grants)}})

    def _read(self) -> bytes:
        try:
            # A pipe would block the service.
            if self._path.is_file():
                return self._path.read_bytes()
            cause = "There is no such file"
        except OSError as error:
            cause = str(error.strerror)
        # The path is not quoted, as it could be tokens that were put in the wrong variable.
        raise InvalidInputError(f"CLAWVM_TOKENS_FILE cannot be read: {cause}.")

    def _parse(self, content: bytes) -> tuple[Grant, ...]:
        try:
            text = content.decode(json.detect_encoding(content))
            grants: tuple[Grant, ...] = TypeAdapter(Grants).validate_json(text)
        except UnicodeDecodeError:
            raise InvalidInputError("CLAWVM_TOKENS_FILE is not valid UTF-8.") from None
        except ValidationError as error:
            first = error.errors()[0]
            # An unknown key could be a token.
            path = first["loc"][: 1 if first["type"] == "extra_forbidden" else None]
            where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
            cause = first["msg"].removeprefix("Value error, ")
            raise InvalidInputError(f"CLAWVM_TOKENS_FILE{where}: {cause}. {GRANTS_HINT}") from None
        if any(grant.token in self._fixed for grant in grants):
            raise InvalidInputError(
                "CLAWVM_TOKENS_FILE repeats a token of CLAWVM_TOKENS, which it could not revoke."
            )
        return grants
