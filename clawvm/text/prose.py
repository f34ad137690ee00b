"""Shortens prose to whole paragraphs and sentences."""

from __future__ import annotations

import re
from collections.abc import Iterator

from clawvm.text.labels import Safe, escape, join, label

_GAP = label("[...]")
SENTENCE_END = re.compile(
    r"(?<=[^\d\s][.!?])[*_\"')\]]{0,3}(?=\s)|(?<=[\u3002\uff01\uff1f])|(?<![:\n])\n"
)
# In a wrapped paragraph a line's end is none, and nor is the full stop of "e.g." or "Dr.".
_GOES_ON = re.compile(r"\s*[a-z]")
_ABBREVIATED = re.compile(r"(?:\b[A-Z][a-z]{0,2}|\.[a-z])\.\Z")
_LIST_ITEM = re.compile(r"\s*(?:[-*|>#]|\d+[.)])")
_INTRODUCES = re.compile(r"(?::[*_ ]{0,3}|^#{1,6} .*|^\*\*[^*]+\*\*|^-{3,})\Z")
_FENCE = "```"


def shortened(text: str, chars: int) -> Safe:
    """Keeps the opening and the end, then what lies between, and code last. Gaps are marked.

    A heading, or a line that ends in a colon, stays or goes with what it introduces.
    """
    blocks = list(_blocks(text))
    order = dict.fromkeys([0, len(blocks) - 1, *range(len(blocks))] if blocks else ())
    kept: dict[int, str] = {}
    for at in sorted(order, key=lambda at: bool(at) and _FENCE in blocks[at]):
        fits = len(blocks[at]) <= chars
        if block := blocks[at] if fits else "" if at else opening(blocks[at], chars):
            kept[at], chars = block, chars - len(block) - len(_GAP)
    pieces: list[Safe] = []
    for at, block in enumerate(blocks):
        pieces += [escape(kept[at])] if at in kept else []
        if kept.get(at) != block and pieces[-1:] != [_GAP]:
            pieces.append(_GAP)
    return join(pieces if kept else (), "\n")


def opening(text: str, chars: int) -> str:
    """Returns the first whole sentences or list items that fit, and none of a block of code."""
    before_code = text[: chars + 1].partition(_FENCE)[0]
    for found in reversed(list(SENTENCE_END.finditer(before_code))):
        kept = text[: found.end()].rstrip()
        if found[0] == "\n":
            is_end = bool(_LIST_ITEM.match(text, found.end()))
        else:
            is_end = not (_GOES_ON.match(text, found.end()) or _ABBREVIATED.search(kept[-8:]))
        if kept and is_end and not _INTRODUCES.search(kept.rpartition("\n")[2]):
            return kept
    return ""


def _blocks(text: str) -> Iterator[str]:
    lines: list[str] = []
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(_FENCE)
        if line.strip() or in_code:
            lines.append(line)
        elif lines and not _INTRODUCES.search(lines[-1].strip()[-200:]):
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)
