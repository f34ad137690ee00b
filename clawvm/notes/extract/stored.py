"""Notes as a worker stores them: counts and choices, with places in the page for its text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from clawvm.notes.extract.excerpts import refer, restore
from clawvm.notes.extract.page import Gist, Notes, Passage, line_marks
from clawvm.text.labels import Safe

VERSION = 5
"""Raise it when notes are made differently: stored ones of another version are then passed over."""

_EMPTY = Notes("", "", 0, (), "", 0, (), (), {}, (), {}, {}, ())


def dump_notes(notes: Notes, counter: str, source: str) -> list[Any]:
    """`source` is the page's text, which `load_notes` needs too."""
    words = {name: index for index, name in enumerate(notes.names)}

    def numbered(names: Iterable[str]) -> list[int]:
        return [words.setdefault(name, len(words)) for name in names]

    emphasis = list(notes.emphasis)
    while emphasis and emphasis[-1] == 1:
        emphasis.pop()
    fields: dict[str, Any] = notes._asdict() | {
        "title_names": numbered(notes.title_names),
        "gists": [
            [g.resolution, refer(g.text, source), g.tokens, numbered(g.names)] for g in notes.gists
        ],
        "passages": [
            [*numbered([p.path]), p.first, refer(p.text[:-1], source), p.tokens, numbered(p.names)]
            for p in notes.passages
        ],
        "names": list(notes.names.values()),
        "emphasis": emphasis,
    }
    values = list(fields.values())
    while not values[-1]:
        values.pop()
    return [VERSION, counter, len(source), _places(words, source), *values]


def load_notes(stored: Any, counter: str, source: str) -> Notes | None:
    """None if there are none, or if they were made in another way or from another text."""
    if not stored or stored[:3] != [VERSION, counter, len(source)]:
        return None
    words, values = _words(stored[3], source), stored[4:]
    raw: Any = Notes._make([*values, *_EMPTY[len(values) :]])
    word = words.__getitem__
    passages = []
    for path, first, excerpt, tokens, names in raw.passages:
        text = restore(excerpt, source) + "\n"
        last, found = first + text.count("\n") - 1, list(map(word, names))
        passages.append(Passage(word(path), first, last, text, tokens, found, line_marks(text)))
    plain = 0 if raw.kind == "json" else len(raw.names) - len(raw.emphasis)
    notes: Notes = raw._replace(
        title_names=list(map(word, raw.title_names)),
        gists=[
            Gist(resolution, Safe(restore(excerpt, source)), tokens, list(map(word, names)))
            for resolution, excerpt, tokens, names in raw.gists
        ],
        passages=passages,
        names=dict(zip(words, raw.names, strict=False)),
        emphasis=[*raw.emphasis, *[1.0] * plain],
    )
    return notes


def _places(words: Iterable[str], source: str) -> list[str | int]:
    """Each word as its offset and its length, or as itself if the page does not have it."""
    places: list[str | int] = []
    for word in words:
        at = source.find(word)
        places += (word,) if at < 0 else (at, len(word))
    return places


def _words(places: Sequence[Any], source: str) -> list[str]:
    rest = iter(places)
    return [at if isinstance(at, str) else source[at : at + next(rest)] for at in rest]
