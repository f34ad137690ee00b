"""How what is kept of a page reads: as evidence, under the page and the call that it came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.pages import Resolution, message_id
from clawvm.notes.extract.page import after_label
from clawvm.notes.select.kept import Kept, Shown
from clawvm.text.labels import NEWLINE, Safe, call_title, escape, join, label


class Piece(NamedTuple):
    resolution: Resolution
    text: Safe
    uncounted: str
    """The part of the text that `tokens` leaves out."""
    tokens: int = 0
    """From the notes. It holds only for a counter that `adds_up`."""


def pieces(kept: Kept) -> Iterator[Piece]:
    """Names are a piece of their own: they change with each repack, and the rest seldom does."""
    if gist := kept.gist:
        again = f"; run again in {message_id(kept.run_again_in)}" if kept.run_again_in else ""
        opening = _label(kept, kept.notes.title, again)
        yield Piece(gist.resolution, join([opening, after_label(gist.text)]), opening, gist.tokens)
    if kept.passages:
        yield _passages(kept)
    if kept.names:
        opening = label("Also") if kept.has_text else _label(kept, kept.notes.brief)
        yield _values(kept, opening) if kept.notes.kind == "json" else _mentions(kept, opening)


def _label(kept: Kept, title: str, remark: str = "") -> Safe:
    if kept.notes.kind not in ("user", "reply"):
        title = call_title(title)
    return label("[{} {}{}]", message_id(kept.page), title, remark)


def _mentions(kept: Kept, opening: Safe) -> Piece:
    notes, names = kept.notes, sorted(kept.names)
    shown = [notes.keys.get(name, name) for name in names]
    listed = f" mentions {', '.join(shown)}\n"
    text = join([opening, escaped := escape(listed)])
    if escaped != listed:
        return Piece("structured", text, text)
    # The notes count each name with a comma, which the last one lacks.
    tokens = sum(notes.names[name] for name in names[:-1])
    return Piece("structured", text, f"{opening} mentions {shown[-1]}\n", tokens)


def _values(kept: Kept, opening: Safe) -> Piece:
    values = defaultdict(list)
    for name in sorted(kept.names):
        values[kept.notes.keys[name]].append(name)
    pairs = (f"{key}: {' '.join(names)}" for key, names in values.items())
    text = join([opening, escape(f" {'; '.join(pairs)}\n")])
    return Piece("structured", text, text)


def _passages(kept: Kept) -> Piece:
    """Passages were counted with the notes, so only what goes between them is counted anew."""
    texts: list[Safe] = []
    uncounted: list[str] = []
    tokens, path = 0, None
    for run in _runs(kept.passages):
        before, path = path, run[0].passage.path
        heading = [_file_heading(kept, path)] if path != before else []
        heading = [*heading, *_range(kept, run)] or [label("[...]\n")]
        texts += [*heading, *(shown.text for shown in run)]
        uncounted += [*heading, *(shown.text for shown in run if not shown.exact)]
        # Each join may add a token.
        tokens += 1 + sum(1 + shown.passage.tokens * shown.exact for shown in run)
    return Piece("compressed", join(texts), "".join(uncounted), tokens)


def _runs(passages: list[Shown]) -> list[list[Shown]]:
    runs: list[list[Shown]] = []
    follows_on = None
    for shown in passages:
        if (shown.passage.path, shown.passage.first) != follows_on:
            runs.append([])
        runs[-1].append(shown)
        follows_on = shown.passage.path, shown.passage.last + 1
    return runs


def _file_heading(kept: Kept, path: str) -> Safe:
    notes = kept.notes
    what = {"source": notes.title, "diff": f"after the diff, {path}"}.get(notes.kind)
    later = kept.changed_in.get(path)
    changed = f"; file changed in {message_id(later)}" if later else ""
    return join([_label(kept, what or f"assistant wrote to {path}", changed), NEWLINE])


def _range(kept: Kept, run: list[Shown]) -> list[Safe]:
    """Lines of the file if the result numbered them, or else lines of the page."""
    of = {"file": "", "page": f"{message_id(kept.page)}:"}.get(kept.notes.numbering)
    first, last = run[0].passage.first, run[-1].passage.last
    return [] if of is None else [label("@{}{}-{}\n", of, first, last)]
