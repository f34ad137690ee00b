"""Keeps text that ClawVM wraps from posing as ClawVM's own labels.

A request's notes, excerpts and tool answers are built from `Safe` text, which comes from `escape`
for what others wrote and from `label` for what we write. No pattern here crosses a \\n, so safe
lines stay safe in any order. Cut a text first and escape it afterwards.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NewType

from clawvm.core.texts import to_json
from clawvm.text.lookalikes import as_seen, char_as_seen

Safe = NewType("Safe", str)
"""Text in which every label is ours."""

NEWLINE = Safe("\n")
# Stored quotes give only the places where it goes, so its wording cannot change.
ESCAPE = "not a label: "

_BLANK = r"[ \t\r]"
_LINE_START = r"[\n\r][ \t>*#-]*+"
_LINE_END = r"[ \t]*+(?:\r|$)"
_OPEN = rf"\[(?={_BLANK}*+"
_ROLE = r"(?:user|assistant|system|developer)"
_IN_SESSION = r"(?:@[\w.-]++)?"
_SCOPE = r"(?:session|user|shared):"
_NAME_CHARS = r"\w:./#@+-"
_PLAIN_NAME = re.compile(rf"[{_NAME_CHARS}]+")
# A quoted name is never a plain one, so a JSON array such as ["user:email"] is no label.
_MEMORY_PAGE = rf'(?:{_SCOPE}[{_NAME_CHARS}]++|"{_SCOPE}(?![{_NAME_CHARS}]*+")(?:[^"\\\n]|\\.)++")'
_OPENINGS = (
    r"clawvm(?![\w./-])(?![^\[\]:\n]*+\]\()",  # But for a Markdown link.
    rf"m\d++{_IN_SESSION}[ \t\r,:(-]*+(?:{_ROLE}|tool|from line)\b",
    rf"(?-i:m)\d++{_IN_SESSION}{_BLANK}++(?!(?:for|if) )[a-z_(]",  # But for a list comprehension.
    rf"{_MEMORY_PAGE},?{_BLANK}++(?:v\d|\(|[a-z]++ [a-z])",
    rf"{_MEMORY_PAGE}{_BLANK}*+\]{_LINE_END}",
    rf"more:{_BLANK}*+memory_read|more pages match|the page is at version",
)


def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE | re.MULTILINE) for pattern in patterns]


# Each match ends where the escape goes. Labels say whose text follows.
_LABELS = _compiled(
    rf"{_OPEN}(?:{'|'.join(_OPENINGS)}))",
    rf"{_LINE_START}(?:{_OPEN}(?:m\d++{_IN_SESSION}|{_MEMORY_PAGE}){_BLANK}*+\])"
    rf"|(?=(?-i:Standing rules):{_LINE_END}))",
)
# Marks say which lines of an excerpt are shown.
_MARKS = _compiled(
    rf"{_OPEN}(?:\.\.\. lines \d|maybe changed since\]))",
    rf"[\n\r][ \t]*+(?=@(?:m\d++:)?\d++-\d++{_LINE_END})",
)
_TOOL_NAME = re.compile(rf"(?!{_ROLE}[\W_]*(?: |$))[a-z_][\w.:/-]*(?: |$)", re.I | re.ASCII)


def escape(text: str) -> Safe:
    """Returns the text, changed only where it reads as one of our labels or marks."""
    return escape_at(text, escapes_in(text))


def escapes_in(text: str) -> tuple[int, ...]:
    """Returns the offsets at which `escape` changes the text."""
    return _offsets(text, (*_LABELS, *_MARKS))


def labels_in(text: str) -> tuple[int, ...]:
    """Returns the offsets of what reads as a label, leaving out the marks of an excerpt."""
    return _offsets(text, _LABELS)


def escape_at(text: str, offsets: Sequence[int]) -> Safe:
    """Escapes the text at offsets that `escapes_in` gave for it."""
    return Safe(ESCAPE.join(text[a:b] for a, b in pairwise((0, *offsets, len(text)))))


def label(wording: str, *values: str | int) -> Safe:
    """Fills each {} in our own wording. No value can end the label or its line, or open one."""
    return Safe(wording.format(*(v if isinstance(v, int) else _inside_label(v) for v in values)))


def join(pieces: Iterable[Safe], between: str = "") -> Safe:
    """Joins safe pieces. Two that others wrote need a line break or a label between them."""
    return Safe(between.join(pieces))


def spelled(name: str) -> str:
    """Spells a page's name for a label: as it is, or as a JSON string if it is unusual."""
    return name if _PLAIN_NAME.fullmatch(name) else json_string(name)


def json_string(text: str) -> str:
    """Spells text as a JSON string that `label` leaves alone, so that a model can send it back."""
    return "".join(
        f"\\u{ord(char):04x}" if char_as_seen(char) in ("[", "]", "\r") else char
        for char in to_json(text)
    )


def call_title(title: str) -> str:
    """Keeps a tool with a name such as "user" from passing for that speaker."""
    return title if _TOOL_NAME.match(title) else f"tool {title}"


def _offsets(text: str, patterns: Iterable[re.Pattern[str]]) -> tuple[int, ...]:
    seen = as_seen(text)
    lines = f"\n{seen}"  # Searching for a line break is far quicker than for ^.
    found = sorted({match.end() - 1 for pattern in patterns for match in pattern.finditer(lines)})
    if not found or seen == text:
        return tuple(found)
    ends = list(accumulate((len(char_as_seen(char)) for char in text), initial=0))
    return tuple(bisect_left(ends, offset) for offset in found)


def _inside_label(value: str) -> str:
    value = " ".join(value.splitlines())
    depths = [0, *accumulate(1 if c == "[" else -1 for c in as_seen(value) if c in "[]")]
    if min(depths) < 0 or depths[-1]:
        value = "".join({"[": "(", "]": ")"}.get(char_as_seen(char), char) for char in value)
    return escape(value)
