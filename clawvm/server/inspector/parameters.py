"""Parameters of the JSON routes. Ids go in the query, as a browser resolves ".." in a path."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Annotated, Any

from fastapi import Query
from fastapi.exceptions import RequestValidationError

from clawvm.server.problems import Refusal

Count = Annotated[int, Query(ge=1)]
Offset = Annotated[int, Query(ge=0)]

_NOUNS = {
    "show": "view",
    "form": "resolution",
    "old": "version",
    "new": "version",
    "days": "number of days",
    "span": "number of turns",
    "q": "phrase",
}


async def refuse_plainly() -> AsyncIterator[None]:
    """Word a refused parameter for the page's reader, and not for a programmer."""
    try:
        yield
    except RequestValidationError as error:
        if (first := error.errors()[0])["loc"][0] != "query":
            raise
        raise Refusal(422, "INVALID_INPUT", _plainly(first)) from None


def _plainly(error: Mapping[str, Any]) -> str:
    noun = _NOUNS.get(name := error["loc"][1], name)
    if error["type"] == "missing":
        return f"This address names no {noun}."
    if limit := error.get("ctx", {}).get("max_length"):
        return f"That text is too long. The limit is {limit} characters."
    return f"“{error['input']!s:.100}” is not a valid {noun}."
