"""Extracts the readable text of a web page."""

from __future__ import annotations

import re
from contextlib import suppress
from html.parser import HTMLParser

_UNREAD = frozenset({"script", "style", "svg", "noscript", "template", "nav"})
_INLINE = frozenset({"a", "b", "i", "em", "strong", "span", "code", "small", "sub", "sup", "u"})
_MOST_PARSED_CHARS = 2_000_000


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._skipping = 0
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNREAD:
            self._skipping += 1
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""
        elif tag in ("td", "th"):
            self.pieces.append(" | ")
        elif tag not in _INLINE:
            self.pieces.append("\n# " if re.fullmatch("h[1-6]|title", tag) else "\n")

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNREAD:
            self._skipping = max(0, self._skipping - 1)
        elif tag == "a" and self._link.startswith(("http", "/")):
            self.handle_data(f" ({self._link})")
            self._link = ""

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self.pieces.append(re.sub(r"\s+", " ", data))


def page_text(html: str) -> str:
    reader = _Reader()
    with suppress(AssertionError):  # How the parser refuses some malformed declarations.
        reader.feed(html[:_MOST_PARSED_CHARS])
    lines = (line.strip() for line in "".join(reader.pieces).split("\n"))
    return "\n".join(line for line in lines if line.strip("#| "))
