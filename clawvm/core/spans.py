"""Text by reference: a stretch of one revision of one page."""

from __future__ import annotations

from typing import Literal, NamedTuple, cast

from clawvm.core.pages import ScopeKind, message_number

SpanScope = Literal["history", "session", "user", "shared", "remembered"]
"""Where a page is, as a session sees it: among its messages, in one of its memory scopes, or among
the messages of another session of its user."""


class Span(NamedTuple):
    """Characters `start` to `end` of a page's text, as `memory_read` returns that text."""

    scope: SpanScope
    page: str
    revision: str
    """Which text of a memory page. It is empty for a message, which has only one."""
    start: int
    end: int
    session: str = ""
    """The other session, if its scope is `remembered`."""

    @property
    def name(self) -> str:
        """The page's name as the model knows it: `m12`, `user:notes`, or `m12@monday`."""
        if self.scope == "remembered":
            return f"{self.page}@{self.session}"
        return self.page if self.scope == "history" else f"{self.scope}:{self.page}"

    @property
    def message(self) -> int | None:
        """The number of the session's own message that it is in, or None if it is elsewhere."""
        return message_number(self.page) if self.scope == "history" else None

    def at(self, start: int, end: int) -> Span:
        """Returns another stretch of the same text."""
        return Span(self.scope, self.page, self.revision, start, end, self.session)

    def cut(self, text: str) -> str:
        """Returns its characters, given the whole text of its page."""
        return text[self.start : self.end]


def split_name(name: str) -> tuple[ScopeKind, str]:
    """Splits a memory page's name, `scope:id`, into its scope and its id."""
    scope, _, page = name.partition(":")
    return cast(ScopeKind, scope), page
