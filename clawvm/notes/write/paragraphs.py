"""Writes what was selected of a page, under a label that names the page and its call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.pages import Resolution, message_id
from clawvm.notes.selection import PageSelection, ShownPassage
from clawvm.notes.write.wording import after_label, listed_name, listed_value
from clawvm.text.labels import NEWLINE, Safe, call_title, escape, join, label


class Paragraph(NamedTuple):
    """A page's gist, passages or names, with their label."""

    resolution: Resolution
    text: Safe
    uncounted: str
    """The part of the text that `tokens` leaves out."""
    tokens: int = 0
    """From the extract. It holds only for a counter that `adds_up`."""


def paragraphs(page: PageSelection) -> Iterator[Paragraph]:
    """Writes a page's paragraphs. Names stand apart, as only they change with most repacks."""
    if gist := page.gist:
        again = f"; run again in {message_id(page.run_again_in)}" if page.run_again_in else ""
        opening = _label(page, page.extract.title, again)
        yield Paragraph(
            gist.resolution, join([opening, after_label(gist.text)]), opening, gist.tokens
        )
    if page.passages:
        yield _passages(page)
    if page.names:
        opening = label("Also") if page.has_text else _label(page, page.extract.brief)
        yield _values(page, opening) if page.extract.kind == "json" else _mentions(page, opening)


def _label(page: PageSelection, title: str, remark: str = "") -> Safe:
    if page.extract.kind not in ("user", "reply"):
        title = call_title(title)
    return label("[{} {}{}]", message_id(page.number), title, remark)


def _mentions(page: PageSelection, opening: Safe) -> Paragraph:
    extract, names = page.extract, sorted(page.names)
    shown = [extract.keys.get(name, name) for name in names]
    listed = f" mentions{''.join(map(listed_name, shown[:-1]))} {shown[-1]}\n"
    text = join([opening, escaped := escape(listed)])
    if escaped != listed:
        return Paragraph("structured", text, text)
    # The extract counts each name with a comma, which the last one lacks.
    tokens = sum(extract.names[name] for name in names[:-1])
    return Paragraph("structured", text, f"{opening} mentions {shown[-1]}\n", tokens)


def _values(page: PageSelection, opening: Safe) -> Paragraph:
    values = defaultdict(list)
    for name in sorted(page.names):
        values[page.extract.keys[name]].append(name)
    pairs = (f"{key}:{''.join(map(listed_value, names))}" for key, names in values.items())
    text = join([opening, escape(f" {'; '.join(pairs)}\n")])
    return Paragraph("structured", text, text)


def _passages(page: PageSelection) -> Paragraph:
    """Writes passages. The extract has their counts, so only their headings are uncounted."""
    texts: list[Safe] = []
    uncounted: list[str] = []
    tokens, path = 0, None
    for run in _runs(page.passages):
        before, path = path, run[0].passage.path
        heading = [_file_heading(page, path)] if path != before else []
        heading = [*heading, *_range(page, run)] or [label("[...]\n")]
        texts += [*heading, *(shown.text for shown in run)]
        uncounted += [*heading, *(shown.text for shown in run if not shown.exact)]
        # Each join may add a token.
        tokens += 1 + sum(1 + shown.passage.tokens * shown.exact for shown in run)
    return Paragraph("compressed", join(texts), "".join(uncounted), tokens)


def _runs(passages: list[ShownPassage]) -> list[list[ShownPassage]]:
    runs: list[list[ShownPassage]] = []
    follows_on = None
    for shown in passages:
        if (shown.passage.path, shown.passage.first) != follows_on:
            runs.append([])
        runs[-1].append(shown)
        follows_on = shown.passage.path, shown.passage.last + 1
    return runs


def _file_heading(page: PageSelection, path: str) -> Safe:
    extract = page.extract
    what = {"source": extract.title, "diff": f"after the diff, {path}"}.get(extract.kind)
    later = page.changed_in.get(path)
    changed = f"; file changed in {message_id(later)}" if later else ""
    return join([_label(page, what or f"assistant wrote to {path}", changed), NEWLINE])


def _range(page: PageSelection, run: list[ShownPassage]) -> list[Safe]:
    """Words a run's line numbers: the file's if the result numbered them, or else the page's."""
    of = {"file": "", "page": f"{message_id(page.number)}:"}.get(page.extract.numbering)
    first, last = run[0].passage.first, run[-1].passage.last
    return [] if of is None else [label("@{}{}-{}\n", of, first, last)]
