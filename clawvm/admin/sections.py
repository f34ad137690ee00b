"""Splitting Markdown at its headings, into sections that together hold all of its text."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PART_CHARS = 4_000
_SLUG_CHARS = 48

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


@dataclass(frozen=True, slots=True)
class Section:
    anchor: str
    """Made from its headings, and unique in its file. Empty for the opening."""
    headings: tuple[str, ...]
    """Its own last, without the file's title."""
    text: str
    prose: str
    """The text outside code blocks and HTML, a paragraph or list item to a line."""
    title: str
    """The file's, if it has one."""


class _Heading(NamedTuple):
    line: int
    body: int
    level: int
    title: str


def split_sections(markdown: str) -> list[Section]:
    tokens, lines = _PARSER.parse(markdown), markdown.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    breaks = sorted({token.map[0] for token in tokens if token.map and _can_open_part(token)})
    prose = [""] * len(lines)
    for token in tokens:
        if token.type == "inline" and token.map:
            prose[token.map[0]] += f"{' '.join(token.content.split())}\n"
    sections, repeats = [], dict[str, int]()
    found = _headings(tokens, lines)
    title = found[0].title if found and found[0].level == 1 else ""
    for headings, start, end in _spans(found, lines):
        anchor = "/".join(map(_slug, headings))
        inner = breaks[bisect_right(breaks, start) : bisect_left(breaks, end)]
        for first, last in _parts([start, *inner, end], offsets):
            repeats[anchor] = number = repeats.get(anchor, 0) + 1
            text = "\n".join(lines[first:last]).strip("\n").rstrip()
            unique = anchor if number == 1 else f"{anchor}+{number}"
            sections.append(Section(unique, headings, text, "".join(prose[first:last]), title))
    return sections


def _headings(tokens: Sequence[Token], lines: list[str]) -> list[_Heading]:
    headings = [
        _Heading(token.map[0], token.map[1], int(token.tag[1]), title.content)
        for token, title in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    # To CommonMark, the rule that closes front matter underlines a heading.
    bare = [line.rstrip() for line in lines]
    if bare[0] == "---" and "---" in bare[1:] and ":" in bare[1]:
        return [each for each in headings if each.line > bare.index("---", 1)]
    return headings


def _spans(
    headings: list[_Heading], lines: list[str]
) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Find the sections. A heading with nothing under it goes with the section after it."""
    start = body = 0
    if headings and headings[0].level == 1:
        title, *headings = headings
        body = 0 if "".join(lines[: title.line]).strip() else title.body
    path: list[_Heading] = []
    for heading in headings:
        if "".join(lines[body : heading.line]).strip():
            yield tuple(each.title for each in path), start, heading.line
            start = heading.line
        path = [*(each for each in path if each.level < heading.level), heading]
        body = heading.body
    if "".join(lines[start:]).strip():
        yield tuple(each.title for each in path), start, len(lines)


def _can_open_part(token: Token) -> bool:
    return token.level == 0 or (token.level == 1 and token.type == "list_item_open")


def _parts(breaks: list[int], offsets: list[int]) -> Iterator[tuple[int, int]]:
    """Cut a long section between blocks, so that some of it can be pinned or paged in."""
    first = breaks[0]
    for line, following in pairwise(breaks[1:]):
        worth_a_page = offsets[line] - offsets[first] > _PART_CHARS // 8
        if worth_a_page and offsets[following] - offsets[first] > _PART_CHARS:
            yield first, line
            first = line
    yield first, breaks[-1]


def _slug(title: str) -> str:
    """Make an id of a heading, without any remark in brackets, as those are often reworded."""
    plain = unicodedata.normalize("NFKC", title).casefold()
    words = re.findall(r"\w+", re.sub(r"\([^()]*\)", "", plain)) or re.findall(r"\w+", plain)
    slug = "-".join(words) or "section"
    return slug if len(slug) <= _SLUG_CHARS else slug[: _SLUG_CHARS + 1].rsplit("-", 1)[0]
