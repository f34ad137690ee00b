"""How what is kept of a page reads: as evidence, under the page and the call that it came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.pages import Resolution, message_id
from clawvm.keeping.kept import Kept
from clawvm.resolutions.notes import Passage


class Piece(NamedTuple):
    resolution: Resolution
    text: str
    uncounted: str
    """The part of the text that `tokens` leaves out."""
    tokens: int = 0


def pieces(kept: Kept) -> Iterator[Piece]:
    """Names are a piece of their own: they change with each repack, and the rest seldom does."""
    if gist := kept.gist:
        again = f"; run again in {message_id(kept.run_again_in)}" if kept.run_again_in else ""
        label = f"[{message_id(kept.page)} {kept.notes.title}{again}]"
        text = f"{label} {gist.text}" + ("" if gist.text.endswith("\n") else "\n")
        yield Piece(gist.resolution, text, text)
    if kept.passages:
        yield _passages(kept)
    if kept.names:
        text = _names(kept)
        yield Piece("structured", text, text)


def _names(kept: Kept) -> str:
    notes = kept.notes
    label = "Also" if kept.has_text else f"[{message_id(kept.page)} {notes.brief}]"
    if notes.kind != "json":
        return f"{label} mentions {', '.join(notes.keys.get(n, n) for n in sorted(kept.names))}\n"
    values = defaultdict(list)
    for name in sorted(kept.names):
        values[notes.keys[name]].append(name)
    pairs = (f"{key}: {' '.join(names)}" for key, names in values.items())
    return f"{label} {'; '.join(pairs)}\n"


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
