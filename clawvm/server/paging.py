"""Cursor paging. A cursor holds the last item's key, so writes between pages shift nothing."""

from __future__ import annotations

import base64
import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query

from clawvm.core.errors import InvalidInputError
from clawvm.server.replies import Reply, encode

T = TypeVar("T")

MAX_ITEMS_BYTES = 4 * 2**20
_MARK = "after "


@dataclass(frozen=True, slots=True)
class _Window:
    after: str
    limit: int

    def by_id(self, items: Mapping[str, T], show: Callable[[T], Any] = lambda item: item) -> Reply:
        """Answer with the next items: up to `limit`, and past the first up to a size in bytes."""
        keys = heapq.nsmallest(self.limit + 1, (key for key in items if key > self.after))
        shown: list[bytes] = []
        size, cursor = 0, None
        for key in keys[: self.limit]:
            item = encode(show(items[key]))
            if (size := size + len(item) + 1) > MAX_ITEMS_BYTES and shown:
                break
            shown.append(item)
        if len(shown) < len(keys):
            last = keys[len(shown) - 1]
            cursor = base64.urlsafe_b64encode((_MARK + last).encode()).decode().rstrip("=")
        return Reply(b'{"items":[%b],"next_cursor":%b}' % (b",".join(shown), encode(cursor)))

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
