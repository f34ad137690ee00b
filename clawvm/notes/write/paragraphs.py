"""Writes what was selected of a page, under a label that names the page and its call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.pages import Resolution, message_id
from clawvm.notes.selection import PageSelection, ShownPassage
from clawvm.notes.write.wording import SINGLE_LINES, after_label, listed_value, what_changed
from clawvm.text.labels import NEWLINE, Safe, call_title, escape, join, label


class Paragraph(NamedTuple):
    """A page's part of the story, or its source, with its label."""

    resolution: Resolution
    text: Safe
    uncounted: str
    """The part of the text that `tokens` leaves out."""
    tokens: int = 0
    """From the extract. It holds only for a counter that `adds_up`."""
    is_source: bool = False
    """It goes after the story."""

    def after(self, line: Safe) -> Paragraph:
        """Puts a line of ours before it."""
        return self._replace(text=join([line, self.text]), uncounted=line + self.uncounted)


def paragraphs(page: PageSelection) -> Iterator[Paragraph]:
    """Writes a page's paragraphs."""
    if gist := page.gist:
        opening = _label(page, page.extract.title, _remarks(page))
        text = join([opening, after_label(gist.text)])
        if (values := _values(page)) and gist.resolution != "full":
            text = join([text, label("More values:"), values])
            yield Paragraph(gist.resolution, text, text)
        else:
            yield Paragraph(gist.resolution, text, opening, gist.tokens)
    elif page.listed and not page.has_source:
        text = _call(page)
        yield Paragraph("structured", text, text)
    if page.has_source:
        yield _source(page)


def _label(page: PageSelection, title: str, remarks: str = "") -> Safe:
    title = call_title(title) if page.extract.is_result else title
    return label("[{} {}{}]", message_id(page.number), title, remarks)


def _remarks(page: PageSelection) -> str:
    """Words how a call ended, unless its result shows that, and what has happened since."""
    extract, is_whole = page.extract, page.gist is not None and page.gist.resolution == "full"
    outcome = "" if is_whole and not extract.failed else extract.outcome
    if extract.kind == "json" and (page.gist or page.lines) and not extract.failed:
        outcome = ""
    elif page.lines and not page.gist and outcome.endswith(" lines"):
        outcome = f"{len(page.lines)} of {outcome}"
    again = f"run again in {message_id(page.run_again_in)}" if page.run_again_in else ""
    shows_files = extract.reads is not None and (page.gist or page.lines)
    changed = what_changed(page.changed.get(extract.reads or "")) if shows_files else ""
    return "".join(f"; {each}" for each in (outcome, again, changed) if each)


def _call(page: PageSelection) -> Safe:
    opening = _label(page, page.extract.title, _remarks(page))
    if page.extract.kind == "json":
        return join([opening, _values(page) or NEWLINE])
    lines = (escape(f"{page.extract.lines[at].text}\n") for at in sorted(page.lines))
    return join([opening, label(" ") if len(page.lines) == 1 else NEWLINE, *lines])


def _values(page: PageSelection) -> Safe:
    """Words the selected values of JSON under their keys, but for those that its gist shows."""
    values = defaultdict(list)
    for line in map(page.extract.lines.__getitem__, sorted(page.lines)):
        if line.key and not (page.gist and line.text in page.gist.text):
            values[line.key].append(line.text)
    pairs = (f"{key}:{''.join(map(listed_value, texts))}" for key, texts in values.items())
    return escape(f" {'; '.join(pairs)}\n") if values else Safe("")


def _source(page: PageSelection) -> Paragraph:
    """Writes lines of files. The extract has counted passages, so only the rest is uncounted."""
    texts: list[Safe] = []
    uncounted: list[str] = []
    tokens, passages = 0, sorted(page.passages, key=lambda shown: shown.passage.first)
    paths = [*(shown.passage.path for shown in passages), *(line.path for line in page.lone_lines)]
    for path in dict.fromkeys(paths):
        own = [shown for shown in passages if shown.passage.path == path]
        heading = [_file_heading(page, path)]
        for run in _runs(own):
            heading = [*heading, *_range(page, run)] or [label("[...]\n")]
            texts += [*heading, *(shown.text for shown in run)]
            uncounted += [*heading, *(shown.text for shown in run if not shown.exact)]
            # Each join may add a token.
            tokens += 1 + sum(1 + shown.passage.tokens * shown.exact for shown in run)
            heading = []
        if lines := _lone_lines(page, path, own):
            texts += (rest := [*heading, SINGLE_LINES, *lines])
            uncounted += rest
            tokens += 1
    return Paragraph("compressed", join(texts), "".join(uncounted), tokens, is_source=True)


def _lone_lines(page: PageSelection, path: str, shown: list[ShownPassage]) -> list[Safe]:
    return [
        escape(f"{line.text}\n")
        for line in sorted(page.lone_lines)
        if line.path == path and not any(p.first <= line.first <= p.last for p, _, _ in shown)
    ]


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
    if extract.kind == "source" and path and not page.passages and len(path) < len(extract.title):
        what = f"read {path}"  # How it was read matters only for line numbers.
    changed = f"; {what_changed(later)}" if (later := page.changed.get(path)) else ""
    return join([_label(page, what or f"assistant wrote to {path}", changed), NEWLINE])


def _range(page: PageSelection, run: list[ShownPassage]) -> list[Safe]:
    """Words a run's line numbers: the file's if the result numbered them, or else the page's."""
    of = {"file": "", "page": f"{message_id(page.number)}:"}.get(page.extract.numbering)
    first, last = run[0].passage.first, run[-1].passage.last
    return [] if of is None else [label("@{}{}-{}\n", of, first, last)]
