"""A full-text index of one scope's pages, on SQLite's FTS5, in this process's memory."""

from __future__ import annotations

import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clawvm.text.words import indexable

_PASSAGE_CHARS = 600
_OVERLAP_CHARS = 80
# Ranking every match of a common word would cost as much as the scope is large.
_NEWEST_MATCHES = 200
_FEWEST_PAGES = 20
_MOST_PHRASES = 32
_COMMON = 50
_ESCAPE = re.compile(r"\\[nrt]")
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"


class Passage(NamedTuple):
    page: str
    title: str
    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def indexed(self) -> str:
        text = self.text
        # In JSON the word after a line break reads "\\nword"; in a Windows path that is the word.
        unescaped = _ESCAPE.sub(" ", text) if "\\" in text else text
        both = text if unescaped == text else f"{text}\n{unescaped}"
        return indexable(f"{self.title}\n{both}").replace("\0", " ")


class Index:
    def __init__(self) -> None:
        # The client's lock keeps its threads apart.
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            f"""CREATE VIRTUAL TABLE passages
                USING fts5(body, content='', columnsize=0, tokenize="{_TOKENIZER}")"""
        )
        self._passages: dict[int, Passage] = {}
        self._rows_of: dict[str, range] = {}
        self._next_row = 1
        self.through = 0
        """How far its owner has fed it."""

    def __del__(self) -> None:
        self._db.close()

    def update(self, pages: Sequence[tuple[str, str, str | None]]) -> None:
        """Each is a page, its title, and its text or None to take it out. Newest last."""
        gone, new = [], []
        for page, title, text in pages:
            gone += [(row, self._passages.pop(row).indexed) for row in self._rows_of.pop(page, ())]
            if text is not None:
                first = self._next_row
                for start, end in _spans(text):
                    self._passages[self._next_row] = Passage(page, title, text, start, end)
                    self._next_row += 1
                self._rows_of[page] = range(first, self._next_row)
                new.append(self._rows_of[page])
        with self._db:
            remove = "INSERT INTO passages(passages, rowid, body) VALUES ('delete', ?, ?)"
            self._db.executemany(remove, gone)
            self._db.executemany(
                "INSERT INTO passages(rowid, body) VALUES (?, ?)",
                ((row, self._passages[row].indexed) for rows in new for row in rows),
            )

    def search(
        self, phrases: Sequence[str], weight: Callable[[str], float]
    ) -> Iterator[tuple[float, Passage]]:
        """The best passage of each page. A phrase counts for more the rarer it is."""
        quoted = ['"' + phrase.replace('"', '""').replace("\0", " ") + '"' for phrase in phrases]
        if len(quoted) > _MOST_PHRASES:
            quoted = self._rarest(quoted)
        scores: dict[int, float] = defaultdict(float)
        everything = 0.0
        for phrase in quoted:
            rows = self._matches(phrase, weight)
            rarity = math.log(2 + _NEWEST_MATCHES / max(1, len(rows)))
            everything += rarity
            for row in rows:
                scores[row] += rarity
        if len(quoted) > 1:
            scores.update(
                dict.fromkeys(self._matches(" AND ".join(quoted), weight), 2 * everything)
            )
        seen = set()
        for row in sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True):
            passage = self._passages[row]
            if passage.page not in seen and (factor := weight(passage.page)):
                seen.add(passage.page)
                yield scores[row] * factor, passage

    def _rarest(self, quoted: Sequence[str]) -> list[str]:
        """Those of a long query's phrases that tell most, wherever in it they stand."""
        query = "SELECT count(*) FROM (SELECT 1 FROM passages WHERE passages MATCH ? LIMIT ?)"
        counts = {each: self._db.execute(query, (each, _COMMON)).fetchone()[0] for each in quoted}
        return sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_PHRASES]

    def _matches(self, expression: str, weight: Callable[[str], float]) -> list[int]:
        """Reads on past hidden pages and those that match throughout, which crowd others out."""
        query = """SELECT rowid FROM passages WHERE passages MATCH ? AND rowid < ?
                   ORDER BY rowid DESC LIMIT ?"""
        found: list[int] = []
        pages: set[str] = set()
        below = self._next_row
        while len(pages) < _FEWEST_PAGES:
            rows = [row for (row,) in self._db.execute(query, (expression, below, _NEWEST_MATCHES))]
            found += rows
            if len(rows) < _NEWEST_MATCHES:
                break
            pages.update(filter(weight, {self._passages[row].page for row in rows}))
            below = self._rows_of[self._passages[rows[-1]].page].start
        return found


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Passages end with a line where they can. Elsewhere they overlap, so that no word is split."""
    start = 0
    while len(text) - start > _PASSAGE_CHARS:
        limit = start + _PASSAGE_CHARS
        line_end = text.rfind("\n", limit - _PASSAGE_CHARS // 2, limit) + 1
        yield start, line_end or limit
        start = line_end or limit - _OVERLAP_CHARS
    yield start, len(text)
