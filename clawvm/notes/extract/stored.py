"""Stores an extract as its counts, with offsets into the page in place of its text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any

from clawvm.notes.extract.excerpts import refer, restore
from clawvm.notes.extract.parts import Effects, Extract, Gist, Line, Passage
from clawvm.notes.extract.source import line_marks
from clawvm.text.labels import Safe

VERSION = 7
"""Raise it when extracts are made differently. Those of another version are passed over."""


def dump_extract(extract: Extract, counter: str, source: str) -> list[Any]:
    """Returns an extract as it is stored. `source` is the page's text, which loading needs too."""
    words = {name: index for index, name in enumerate(extract.names)}

    def numbered(names: Iterable[str]) -> list[int]:
        return [words.setdefault(name, len(words)) for name in names]

    emphasis = list(extract.names.values())
    while emphasis and emphasis[-1] == 1:
        emphasis.pop()
    fields: dict[str, Any] = extract._asdict() | {
        "title_names": numbered(extract.title_names),
        "names": [len(extract.names), *emphasis],
        "gists": [
            [g.resolution, refer(g.text, source), g.tokens, numbered(g.names)]
            for g in extract.gists
        ],
        "lines": [
            [*numbered([line.text, line.key]), line.tokens, line.tells, *numbered(line.names)]
            for line in extract.lines
        ],
        "passages": [
            [*numbered([p.path]), p.first, refer(p.text[:-1], source), p.tokens, numbered(p.names)]
            for p in extract.passages
        ],
        "effects": _trimmed(extract.effects._replace(removed=dict(extract.effects.removed))),
    }
    return [VERSION, counter, len(source), _places(words, source), *_trimmed(fields.values())]


def load_extract(stored: Any, counter: str, source: str) -> Extract | None:
    """Loads an extract. Returns None if it is absent, or was made otherwise or of other text."""
    if not stored or stored[:3] != [VERSION, counter, len(source)]:
        return None
    words = _words(stored[3], source)
    raw: Any = Extract(*stored[4:])
    word = words.__getitem__
    passages = []
    for path, first, excerpt, tokens, names in raw.passages:
        text = restore(excerpt, source) + "\n"
        last, found = first + text.count("\n") - 1, list(map(word, names))
        passages.append(Passage(word(path), first, last, text, tokens, found, line_marks(text)))
    named, *emphasis = raw.names
    extract: Extract = raw._replace(
        title_names=list(map(word, raw.title_names)),
        names=dict(zip(words[:named], chain(emphasis, repeat(1.0)), strict=False)),
        gists=[
            Gist(resolution, Safe(restore(excerpt, source)), tokens, list(map(word, names)))
            for resolution, excerpt, tokens, names in raw.gists
        ],
        lines=[
            Line(word(text), tokens, list(map(word, names)), tells, word(key))
            for text, key, tokens, tells, *names in raw.lines
        ],
        passages=passages,
        effects=Effects(*raw.effects),
    )
    return extract


def _trimmed(fields: Iterable[Any]) -> list[Any]:
    """Leaves off the last fields, as far as they are empty. An empty `reads` says something."""
    values = list(fields)
    while values and not values[-1] and values[-1] != "":
        values.pop()
    return values


def _places(words: Iterable[str], source: str) -> list[str | int]:
    """Spells each word as its offset and length, or as itself if the page does not have it."""
    places: list[str | int] = []
    for word in words:
        at = source.find(word)
        places += (word,) if at < 0 else (at, len(word))
    return places


def _words(places: Sequence[Any], source: str) -> list[str]:
    rest = iter(places)
    return [at if isinstance(at, str) else source[at : at + next(rest)] for at in rest]
