"""How what is kept of a page reads: as evidence, under the page and the call that it came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.pages import Resolution, message_id
from clawvm.keeping.kept import Kept
from clawvm.resolutions.notes import Passage, after_label


class Piece(NamedTuple):
    resolution: Resolution
    text: str
    uncounted: str
    """The part of the text that `tokens` leaves out."""
    tokens: int = 0
    """From the notes. It holds only for a counter that `adds_up`."""


def pieces(kept: Kept) -> Iterator[Piece]:
    """Names are a piece of their own: they change with each repack, and the rest seldom does."""
    if gist := kept.gist:
        again = f"; run again in {message_id(kept.run_again_in)}" if kept.run_again_in else ""
        label = f"[{message_id(kept.page)} {kept.notes.title}{again}]"
        yield Piece(gist.resolution, label + after_label(gist.text), label, gist.tokens)
    if kept.passages:
        yield _passages(kept)
    if kept.names:
        label = "Also" if kept.has_text else f"[{message_id(kept.page)} {kept.notes.brief}]"
        yield _values(kept, label) if kept.notes.kind == "json" else _mentions(kept, label)


def _mentions(kept: Kept, label: str) -> Piece:
    notes, names = kept.notes, sorted(kept.names)
    shown = [notes.keys.get(name, name) for name in names]
    text = f"{label} mentions {', '.join(shown)}\n"
    # The notes count each name with a comma, which the last one lacks.
    tokens = sum(notes.names[name] for name in names[:-1])
    return Piece("structured", text, f"{label} mentions {shown[-1]}\n", tokens)


def _values(kept: Kept, label: str) -> Piece:
    values = defaultdict(list)
    for name in sorted(kept.names):
        values[kept.notes.keys[name]].append(name)
    pairs = (f"{key}: {' '.join(names)}" for key, names in values.items())
    text = f"{label} {'; '.join(pairs)}\n"
    return Piece("structured", text, text)


def _passages(kept: Kept) -> Piece:
    """Passages were counted with the notes, so only what goes between them is counted anew."""
    texts: list[str] = []
    uncounted: list[str] = []
    tokens, path = 0, None
    for run in _runs(kept.passages):
        heading = _file_heading(kept, run[0].path) if run[0].path != path else ""
        heading += _range(kept, run) or ("" if heading else "[...]\n")
        path = run[0].path
        texts += [heading, *(passage.text for passage in run)]
        uncounted += [heading, *(passage.text for passage in run if not passage.exact)]
        # Each join may add a token.
        tokens += 1 + sum(1 + passage.tokens * passage.exact for passage in run)
    return Piece("compressed", "".join(texts), "".join(uncounted), tokens)


def _runs(passages: list[Passage]) -> list[list[Passage]]:
    runs: list[list[Passage]] = []
    for passage in passages:
        if runs and (runs[-1][-1].path, runs[-1][-1].last + 1) == (passage.path, passage.first):
            runs[-1].append(passage)
        else:
            runs.append([passage])
    return runs


def _file_heading(kept: Kept, path: str) -> str:
    notes = kept.notes
    what = {"source": notes.title, "diff": f"after the diff, {path}"}.get(notes.kind)
    later = kept.changed_in.get(path)
    changed = f"; file changed in {message_id(later)}" if later else ""
    return f"[{message_id(kept.page)} {what or f'assistant wrote to {path}'}{changed}]\n"


def _range(kept: Kept, run: list[Passage]) -> str:
    """Lines of the file if the result numbered them, or else lines of the page."""
    of = {"file": "", "page": f"{message_id(kept.page)}:"}.get(kept.notes.numbering)
    return "" if of is None else f"@{of}{run[0].first}-{run[-1].last}\n"
