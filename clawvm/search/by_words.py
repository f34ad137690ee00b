"""Searches by words, with SQLite's FTS5 and its BM25 ranking, in this process's memory."""

from __future__ import annotations

import heapq
import math
import re
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from clawvm.core.spans import Span
from clawvm.search.index import Document, RankedPassage
from clawvm.text.words import indexable, phrases

_TALK = ("history", "remembered")
_PASSAGE_CHARS = 600
_OVERLAP_CHARS = 80
_ESCAPE = re.compile(r"\\[nrt]")
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"

# `bm25()` reads every match of every phrase. So that a search does not grow with the scope, it
# gets a query's rarest phrases, up to this many matches in all. Each commoner phrase only adds a
# little to its newest matches.
_MOST_RANKED = 3_000
_MOST_PHRASES = 32
_NEWEST_MATCHES = 200
_COMMON_SCORE = 0.2
_ALL_PHRASES_SCORE = 2.0

# BM25 gives nothing for a word that half of the passages hold, as every word is in a scope of one
# or two pages. Rows of filler keep such a scope's scores comparable with those of a large one.
_FILLER_ROWS = 256
_FILLER = "\ue000 " * 30
# With a higher weight, holding another of the words counts for more than being short or repeating
# one. FTS5 has no other way to lower BM25's k1.
_COLUMN_WEIGHT = 4

_INSERT = "INSERT INTO passages(rowid, body) VALUES (?, ?)"
_DELETE = "INSERT INTO passages(passages, rowid, body) VALUES ('delete', ?, ?)"
_MATCHING = "FROM passages WHERE passages MATCH ? AND rowid > 0"


class _Row(NamedTuple):
    """One passage of a document."""

    document: Document
    start: int
    end: int

    def span(self) -> Span:
        scope, page, revision, *_ = self.document
        return Span(scope, page, revision, self.start, self.end, self.document.session)

    def body(self) -> str:
        """Returns what FTS5 is given. It keeps no copy, and needs the same again to delete it."""
        scope, page, _, whole, title, _ = self.document
        text = (whole or "")[self.start : self.end]
        # In JSON the word after a line break reads "\\nword"; in a Windows path that is the word.
        unescaped = _ESCAPE.sub(" ", text) if "\\" in text else text
        both = text if unescaped == text else f"{text}\n{unescaped}"
        return indexable(f"{title if scope in _TALK else page}\n{both}").replace("\0", " ")


class WordIndex:
    """An `Index` that finds the words of a query, and a memory page by its id too."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close).atexit = False
        with self._db:
            self._db.execute(
                f"""CREATE VIRTUAL TABLE passages
                    USING fts5(body, content='', tokenize="{_TOKENIZER}")"""
            )
            self._db.executemany(_INSERT, ((row, _FILLER) for row in range(-_FILLER_ROWS, 0)))
        self._rows: dict[int, _Row] = {}
        self._rows_of: dict[str, range] = {}
        self._next_row = 1

    def update(self, documents: Iterable[Document]) -> None:
        rows: dict[int, _Row] = {}
        rows_of: dict[str, range] = {}
        for document in documents:
            first = self._next_row + len(rows)
            rows.update(enumerate(_passages(document), first))
            rows_of[document.key] = range(first, self._next_row + len(rows))
        gone = [row for page in rows_of for row in self._rows_of.get(page, ())]
        with self._db:
            self._db.executemany(_DELETE, ((row, self._rows[row].body()) for row in gone))
            self._db.executemany(_INSERT, ((row, each.body()) for row, each in rows.items()))
        # Only after the transaction, so that an interrupted update changes nothing.
        self._next_row += len(rows)
        self._rows |= rows
        self._rows_of |= rows_of
        for row in gone:
            del self._rows[row]

    def search(
        self, query: str, limit: int, weight: Callable[[str], float], per_page: int = 1
    ) -> list[RankedPassage]:
        counts = self._counts(phrases(query))
        rare, common = _by_rarity(counts)
        scores: dict[int, float] = defaultdict(float)
        if rare:
            ranking = f"SELECT rowid, -bm25(passages, {_COLUMN_WEIGHT}) {_MATCHING}"
            scores.update(self._db.execute(ranking, [" OR ".join(rare)]))
        for phrase in common:
            for row in self._newest(phrase, limit, weight):
                scores[row] += _COMMON_SCORE
        if common and len(rare + common) > 1:
            for row in self._newest(" AND ".join(rare + common), limit, weight):
                scores[row] += _ALL_PHRASES_SCORE
        by_page: dict[str, list[tuple[float, int]]] = defaultdict(list)
        for row, score in scores.items():
            by_page[self._rows[row].document.key].append((score, row))
        weighed = (
            (score * factor, row)
            for page, rows in by_page.items()
            if (factor := weight(page))
            for score, row in sorted(rows)[-per_page:]
        )
        best = heapq.nlargest(limit, weighed)
        held = self._held(rare, [row for _, row in best])
        # A word that no passage holds is the rarest of all, so a query on another subject fails.
        rarity = {each: math.log1p(len(self._rows) / (count + 1)) for each, count in counts.items()}
        whole = sum(rarity.values())
        return [
            RankedPassage(
                score,
                self._rows[row].span(),
                self._rows[row].document.title,
                len(held[row]),
                sum(map(rarity.__getitem__, held[row])) / whole,
            )
            for score, row in best
        ]

    def _counts(self, wanted: Sequence[str]) -> dict[str, int]:
        """Quotes each phrase, and counts the passages that hold it."""
        quoted = ('"' + phrase.replace('"', '""').replace("\0", " ") + '"' for phrase in wanted)
        count = f"SELECT count(*) FROM (SELECT 1 {_MATCHING} LIMIT {_MOST_RANKED + 1})"
        return {each: self._db.execute(count, [each]).fetchone()[0] for each in quoted}

    def _held(self, rare: Sequence[str], rows: Sequence[int]) -> dict[int, list[str]]:
        """Lists the phrases that each of these rows holds."""
        held: dict[int, list[str]] = {row: [] for row in rows}
        among = f"SELECT rowid {_MATCHING} AND +rowid IN ({', '.join(map(str, rows))})"
        for phrase in rare if rows else ():
            for (row,) in self._db.execute(among, [phrase]):
                held[row].append(phrase)
        return held

    def _newest(self, expression: str, limit: int, weight: Callable[[str], float]) -> list[int]:
        """Returns the newest matches, reading on past hidden pages and those full of matches."""
        query = f"SELECT rowid {_MATCHING} AND rowid < ? ORDER BY rowid DESC LIMIT ?"
        found: list[int] = []
        pages: set[str] = set()
        below = self._next_row
        while len(pages) < limit:
            rows = [row for (row,) in self._db.execute(query, (expression, below, _NEWEST_MATCHES))]
            found += rows
            if len(rows) < _NEWEST_MATCHES:
                break
            pages.update(filter(weight, {self._rows[row].document.key for row in rows}))
            below = self._rows_of[self._rows[rows[-1]].document.key].start
        return found


def _by_rarity(counts: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Splits the rarest phrases that occur into those to rank, and the rest."""
    rare: list[str] = []
    common: list[str] = []
    matches = 0
    for phrase in sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_PHRASES]:
        matches += counts[phrase]
        (rare if matches <= _MOST_RANKED else common).append(phrase)
    return rare, common


def _passages(document: Document) -> Iterator[_Row]:
    """Splits a text at line ends where it can. Elsewhere passages overlap, to split no word."""
    text, start = document.text or "", 0
    while len(text) - start > _PASSAGE_CHARS:
        limit = start + _PASSAGE_CHARS
        line_end = text.rfind("\n", limit - _PASSAGE_CHARS // 2, limit) + 1
        yield _Row(document, start, line_end or limit)
        start = line_end or limit - _OVERLAP_CHARS
    if document.text is not None:
        yield _Row(document, start, len(text))
