"""Shrinks a text to its compressed resolution, at any size."""

from __future__ import annotations

from collections.abc import Callable

from clawvm.core.texts import to_json
from clawvm.text import small_json
from clawvm.text.html import page_text
from clawvm.text.key_lines import key_lines, runs_of
from clawvm.text.kinds import Kind
from clawvm.text.labels import Safe, escape, join, label
from clawvm.text.lines import Lines, parse_json

Resolver = Callable[[str, int], str]
"""An application's own way to shrink a tool's result to about a number of characters."""

_MOST_PARSED_CHARS = 8_000_000
_NO_NOTE = Safe("")


class Shrinker:
    def __init__(self, text: str, kind: Kind) -> None:
        parses = kind == "json" and len(text) <= _MOST_PARSED_CHARS
        self.value = parse_json(text) if parses else None
        self.kind: Kind = "log" if kind == "json" and self.value is None else kind
        self.text = text
        self.lines = Lines(page_text(text) if kind == "html" else text)

    def shrink(self, chars: int, note: Safe = _NO_NOTE) -> Safe:
        """Shrinks the text to `chars`, and adds `note`, which says how to get the rest."""
        if chars >= len(self.text) and len(whole := escape(self.text)) <= chars:
            return whole
        if self.value is not None:
            smaller = small_json.shrink_json(self.value, chars + len(note), note)
            return smaller or Safe(to_json({"_note": note}) if note else "")
        room = min(chars, len(self.text))
        # Lines are chosen by their size before escaping.
        while len(excerpt := self._excerpt(room)) > chars and room > 0:
            room = min(room - 1, room * chars * 19 // (20 * len(excerpt)))
        return join(filter(None, (excerpt, note)), "\n")

    def _excerpt(self, chars: int) -> Safe:
        lines, pieces, done = self.lines, [], 0
        runs = runs_of(key_lines(lines, self.kind, chars))
        for first, last in runs:
            pieces += self._gap(done + 1, first - 1)
            pieces.append(escape(lines.slice(first, last).removesuffix("\n")))
            done = last
        pieces += self._gap(done + 1, len(lines)) if runs else []
        return join(pieces, "\n")

    def _gap(self, first: int, last: int) -> list[Safe]:
        if first > last:
            return []
        # A web page's text has other line numbers than the page that `memory_read` returns.
        return [label("[...]") if self.kind == "html" else label("[... lines {}-{}]", first, last)]
