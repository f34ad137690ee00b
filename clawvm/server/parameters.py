"""Path, query and header parameters that several routes share."""

from __future__ import annotations

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path, Query, Request
from pydantic import AfterValidator

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.server.access import Agent

Id = Annotated[
    str,
    Path(description="Any text of up to 1,024 characters, percent-encoded."),
    AfterValidator(lambda escaped: unquote(escaped)),
]
Owner = Annotated[
    str | None,
    Query(
        min_length=1,
        max_length=MAX_NAME_CHARS,
        description="The session's user, if it has one. A token bound to a user implies it.",
    ),
]


_SWITCH = dict.fromkeys(("true", "1", "yes", "on"), True)
_SWITCH |= dict.fromkeys(("false", "0", "no", "off"), False)


def remember_from(text: str) -> bool | str:
    """Read `remember` from a header or a query: on, off, or else the name of a group."""
    return _SWITCH.get(text.lower(), text)


async def _key(
    caller: Agent,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=MAX_NAME_CHARS,
            description="A repeat with this token and key, within seven days, writes nothing.",
        ),
    ] = None,
) -> str | None:
    return caller.own_key(key)


async def _version(
    tag: Annotated[
        str | None,
        Header(alias="If-Match", pattern=r'^"[0-9]{1,15}"$', description="The page's ETag."),
    ] = None,
) -> int | None:
    return None if tag is None else int(tag.strip('"'))


async def _refuse_condition(request: Request) -> None:
    if "if-match" in request.headers:
        raise InvalidInputError("Only replace, merge and archive take If-Match.")


Key = Annotated[str | None, Depends(_key)]
Version = Annotated[int | None, Depends(_version)]
UNCONDITIONAL = [Depends(_refuse_condition)]
"""For a write whose caller could believe that a version guards it."""
