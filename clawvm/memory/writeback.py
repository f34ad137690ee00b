"""Turns writes into events, with the checks that depend on what is stored."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.errors import ConflictError
from clawvm.core.events import Drawn, PageWritten
from clawvm.core.memory import MemoryTable
from clawvm.core.pages import DEFAULT_PIN, PageType, Pin
from clawvm.core.texts import encode_text
from clawvm.formats.messages import MAX_CALL_BYTES, MAX_MESSAGE_BYTES
from clawvm.formats.plain import plain
from clawvm.memory.contents import Content, Contents, as_text, combine
from clawvm.memory.floors import floor_offsets
from clawvm.memory.novelty import unseen_part
from clawvm.memory.reverting import over_current, restorable
from clawvm.memory.writes import Write, describe, rejection

_LABEL_TOKENS = 8


@dataclass(slots=True)
class _PendingPage:
    """A page as the transaction's earlier operations have left it."""

    version: int = 0
    live: bool = False
    type: PageType = "preference"
    pin: Pin = "soft"
    is_object: bool = False
    on_stored: bool = False
    """Its content is the stored content, then `texts`."""
    texts: list[Any] = field(default_factory=list)


class Writeback:
    """One transaction on one scope, checked against what is stored."""

    def __init__(
        self, draft: Draft, count: Callable[[str], int], quota: int, *, may_pin: bool = True
    ) -> None:
        self._draft, self._count, self._quota, self._may_pin = draft, count, quota, may_pin
        self._table = draft.table.memory
        self._pages: dict[str, _PendingPage] = {}
        self._pinned: dict[str, int] = {}
        self._events: list[PageWritten] = []
        self._texts: dict[str, bytes] = {}
        self._size = 0
        self._restored_pin: Pin | None = None

    @property
    def _contents(self) -> Contents:
        return Contents(self._draft)

    def apply(
        self, writes: Sequence[Write], *, staged_at: int | None = None, drawn: Drawn | None = None
    ) -> None:
        """Add the writes' events to the draft, or raise `WriteRejectedError` and add none."""
        pinned = self._table.pinned
        if compared := [w.page for w in writes if _compares(w) or w.page in pinned]:
            self._contents.prefetch(compared)
        for index, write in enumerate(writes):
            row = self._table.rows.get(write.page)
            if row and staged_at is not None and row.erased_at > staged_at:
                raise rejection(index, write, "ERASED", "the page was erased after this was staged")
            self._apply(index, write, drawn)
        if self._pinned:
            self._check_quota(writes)
        self._draft.events += self._events
        self._draft.texts |= self._texts
        for event in self._events:
            self._draft.writes.add(guards.page(event.page))
            if event.base or event.op != "append":
                self._draft.writes.add(guards.shape(event.page))
        if writes[0].scope == "session":
            self._draft.writes.add(guards.MEMORY)

    def revert(self, write: Write, to: int) -> None:
        """Apply the write that holds version `to` of its page, and give the page that pin."""
        # Checked again here, so that text which was erased since it was read cannot come back.
        earlier = restorable(self._table, write.page, to)
        self._restored_pin = earlier.pin
        if self._table.rows[write.page].revisions[0].drawn:
            # Erasing the messages that a fact came from must find this copy of it too.
            write = replace(write, session=earlier.session, sources=earlier.sources)
        self.apply([over_current(self._table, write)])

    def _apply(self, index: int, write: Write, drawn: Drawn | None) -> None:
        page = self._page(write.page)
        blind = write.op == "append" and page.live and page.pin != "hard" and write.by != "model"
        self._draft.reads.add((guards.shape if blind else guards.page)(write.page))
        type_, pin = _type_and_pin(index, write, page, self._restored_pin, may_pin=self._may_pin)
        content = write.content
        if write.by == "model" and page.live and write.op != "archive":
            content = self._new_content(write, page)
            if content is None:
                return
        self._check(index, write, page, type_)

        base = write.op in ("create", "replace") or not page.live
        was_pinned = page.live and page.pin == "hard"
        if base:
            page.on_stored, page.texts, page.is_object = False, [], isinstance(content, dict)
        if write.op != "archive":
            page.texts.append(content)
        page.version, page.live = page.version + 1, write.op != "archive"
        page.type, page.pin = type_, pin
        if was_pinned or pin == "hard":
            self._draft.exclusive(guards.PINNED)
            self._pinned[write.page] = self._floor(write, page)
        ref = self._put(index, write, content) if page.live else ""
        self._events.append(
            PageWritten(
                page=write.page,
                op=write.op,
                ref=ref,
                base=base,
                size=len(self._texts[ref]) if ref else 0,
                is_object=page.is_object,
                type=type_,
                pin=pin,
                pinned_tokens=self._pinned.get(write.page, 0),
                structured=self._put(index, write, write.structured) if write.structured else "",
                by=write.by,
                session=write.session,
                sources=tuple(write.sources),
                drawn=drawn,
            )
        )

    def _check(self, index: int, write: Write, page: _PendingPage, type_: PageType) -> None:
        def conflict(code: str, why: str) -> ConflictError:
            return ConflictError(
                describe(index, write, why),
                code=code,
                index=index,
                page=write.page,
                version=stored.version if (stored := self._table.live(write.page)) else None,
                content=plain(self._contents.get(write.page)) if stored else None,
            )

        overwrites = write.op in ("replace", "archive")
        if not page.live:
            if overwrites or write.version is not None:
                raise conflict("NOT_FOUND", "there is no such page")
            return
        now = f"the page is at version {page.version}"
        if write.op == "create":
            raise conflict("ALREADY_EXISTS", f"it exists; {now}")
        if write.version is None and overwrites:
            raise conflict("DESTRUCTIVE_OP", f"{write.op} needs the current version; {now}")
        if write.version not in (None, page.version):
            raise conflict("VERSION_CONFLICT", f"it expected version {write.version}, but {now}")
        if overwrites:
            return
        if page.is_object != (write.op == "merge"):
            holds, use = ("an object", "merge") if page.is_object else ("text", "append")
            raise rejection(index, write, "SCHEMA_INVALID", f"the page holds {holds}; use {use}")
        if type_ != page.type:
            why = f"the page's type is {page.type}; only replace can change it"
            raise rejection(index, write, "SCHEMA_INVALID", why)
        unversioned_merge = write.op == "merge" and write.version is None
        if unversioned_merge and _changes(self._content(write.page), write.content):
            why = f"changing a field that holds another value needs the current version; {now}"
            raise conflict("DESTRUCTIVE_OP", why)

    def _check_quota(self, writes: Sequence[Write]) -> None:
        before = sum(self._table.pinned.values())
        after = sum((self._table.pinned | self._pinned).values())
        if after > max(self._quota, before):
            index = max(i for i, write in enumerate(writes) if self._pinned.get(write.page))
            why = f"the scope would pin {after:,} tokens, over its quota of {self._quota:,}"
            raise rejection(index, writes[index], "QUOTA_EXCEEDED", why)

    def _new_content(self, write: Write, page: _PendingPage) -> Content | None:
        """Return what a model's write adds, or None if the page would say the same."""
        current: Content = self._content(write.page)
        content: Content = write.content
        if write.type not in (None, page.type) or type(current) is not type(content):
            return content
        if write.op == "append":
            return unseen_part(str(current), str(content)) or None
        after = combine([current, content]) if write.op == "merge" else content
        return None if after == current and not _changes(current, after) else content

    def _floor(self, write: Write, page: _PendingPage) -> int:
        if not page.live or page.pin != "hard":
            return 0
        text = write.structured or as_text(self._content(write.page))
        floor = [(0, len(text))] if write.structured else floor_offsets(page.type, text)
        tokens = sum(self._count(text[start:end]) for start, end in floor)
        return tokens + self._count(write.page) + _LABEL_TOKENS

    def _page(self, name: str) -> _PendingPage:
        if name not in self._pages:
            self._pages[name] = _stored(self._table, name)
        return self._pages[name]

    def _content(self, name: str) -> Any:
        page = self._pages[name]
        stored = (
            [self._contents.get(name) or ({} if page.is_object else "")] if page.on_stored else []
        )
        page.on_stored, page.texts = False, [combine([*stored, *page.texts])]
        return page.texts[0]

    def _put(self, index: int, write: Write, text: Any) -> str:
        ref = f"page/{os.urandom(8).hex()}"
        self._texts[ref] = encoded = encode_text(text)
        self._size += len(encoded)
        if len(encoded) > MAX_MESSAGE_BYTES or self._size > MAX_CALL_BYTES:
            limits = f"{MAX_MESSAGE_BYTES >> 20} MB a write and {MAX_CALL_BYTES >> 20} MB in all"
            raise rejection(index, write, "TOO_LARGE", f"the limits are {limits}")
        return ref


def check_unpinned(writes: Sequence[Write], draft: Draft) -> None:
    """Reject a staged write early if it touches a hard-pinned page.

    The check that counts is made when the stage is committed.
    """
    for index, write in enumerate(writes):
        _type_and_pin(index, write, _stored(draft.table.memory, write.page), may_pin=False)


def _stored(table: MemoryTable, name: str) -> _PendingPage:
    if (row := table.rows.get(name)) and row.revisions:
        return _PendingPage(row.version, row.live, row.head.type, row.head.pin, row.is_object, True)
    return _PendingPage()


def _type_and_pin(
    index: int, write: Write, page: _PendingPage, restored: Pin | None = None, *, may_pin: bool
) -> tuple[PageType, Pin]:
    """Return the page's type and pin after a write, or reject one that touches a forbidden pin."""
    type_ = write.type or (page.type if page.live else "preference")
    if restored:
        pin = restored
    # An application that replaces the model's plan makes it its own.
    elif page.live and type_ == page.type and write.op != "replace":
        pin = page.pin
    else:
        pin = "soft" if type_ == "plan" and write.by == "model" else DEFAULT_PIN[type_]
    if "hard" in (pin, page.live and page.pin):
        if write.by == "model":
            raise rejection(index, write, "POLICY_DENIED", "a model cannot write a pinned page")
        if not may_pin:
            why = "only an admin can write a hard-pinned page"
            raise rejection(index, write, "POLICY_DENIED", why)
    return type_, pin


def _compares(write: Write) -> bool:
    return write.op == "merge" or write.by == "model"


def _changes(current: Any, fields: Any) -> bool:
    if isinstance(current, dict) and isinstance(fields, dict):
        return any(key in current and _changes(current[key], fields[key]) for key in fields)
    return bool(current != fields or isinstance(current, bool) != isinstance(fields, bool))
