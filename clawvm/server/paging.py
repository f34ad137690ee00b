"""Cursor paging. A cursor holds the last item's key, so writes between pages shift nothing."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query

from clawvm.core.errors import InvalidInputError
from clawvm.server.replies import Reply

T = TypeVar("T")

_MARK = "after "


@dataclass(frozen=True, slots=True)
class _Window:
    after: str
    limit: int

    def by_id(self, items: Mapping[str, T], show: Callable[[T], Any] = lambda item: item) -> Reply:
        keys = sorted(key for key in items if key > self.after)
        shown, cursor = keys[: self.limit], None
        if len(keys) > self.limit:
            cursor = base64.urlsafe_b64encode((_MARK + shown[-1]).encode()).decode().rstrip("=")
        return Reply({"items": [show(items[key]) for key in shown], "next_cursor": cursor})

    def in_order(self, items: Sequence[T], show: Callable[[T], Any] = lambda item: item) -> Reply:
        return self.by_id({f"{position:012}": item for position, item in enumerate(items)}, show)


async def _window(
    cursor: Annotated[str | None, Query(description="The previous page's `next_cursor`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
) -> _Window:
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode() if cursor else _MARK
    except ValueError:
        text = ""
    if not text.startswith(_MARK):
        raise InvalidInputError("cursor must be the next_cursor of the previous page.")
    return _Window(text.removeprefix(_MARK), limit)


Window = Annotated[_Window, Depends(_window)]
