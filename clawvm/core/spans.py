"""Text by reference: a stretch of one revision of one page."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, cast

from clawvm.core.pages import ScopeKind, message_number
from clawvm.core.texts import fingerprint

OwnScope = Literal["history", "session", "user", "shared"]
SpanScope = Literal[OwnScope, "remembered"]
"""Where a page is, as a session sees it: among its messages, in one of its memory scopes, or among
the messages of another session of its user."""

_PLAIN_ID = re.compile(r"[A-Za-z0-9_.-]{1,20}")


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
            return f"{self.page}@{session_tag(self.session)}"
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


def session_tag(session: str) -> str:
    """Names a session in a few safe characters: by its id if that is so, or else by a hash."""
    return session if _PLAIN_ID.fullmatch(session) else fingerprint(session)[:8]


def split_remembered(name: str) -> tuple[int, str] | None:
    """Splits a name such as `m12@monday` into its number and its session. None for any other."""
    page, _, session = name.partition("@")
    number = message_number(page) if session else None
    return (number, session) if number else None
