"""Which rows hold a phrase. SQLite's FTS5 splits, stems and stores the words, in memory."""

from __future__ import annotations

import re
import sqlite3
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import orjson
from cachetools import LRUCache

from clawvm.search.row_sets import Rows, rows_of

_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
_TABLES = ("words", "repeats")
_WORD = re.compile(r"\w{3,}")
# A rare phrase is quick to look up again, and must not push a common one out.
_CACHED_PHRASES, _LEAST_CACHED_SHARE = 512, 1 / 256


class Matches(NamedTuple):
    """The rows that hold a phrase, and those that hold it more than once."""

    rows: Rows = 0
    repeats: Rows = 0
    end: int = 0
    """The rows from this one on have not been looked at."""


class Postings:
    """The words of numbered rows, without their text. Rows are only ever added."""

    def __init__(self, dumped: bytes = b"", end: int = 0) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close).atexit = False
        if dumped:
            self._db.deserialize(dumped)
        for table in _TABLES:
            self._db.execute(
                f"""CREATE VIRTUAL TABLE IF NOT EXISTS {table}
                    USING fts5(body, content='', columnsize=0, tokenize="{_TOKENIZER}")"""
            )
        self._end = end
        self._known: LRUCache[str, Matches] = LRUCache(_CACHED_PHRASES)

    def add(self, bodies: Sequence[str]) -> None:
        """Add a row for each text, or none if it fails."""
        repeated = enumerate(map(_repeated, bodies), self._end)
        with self._db:
            insert = "INSERT INTO {}(rowid, body) VALUES (?, ?)".format
            self._db.executemany(insert("words"), enumerate(bodies, self._end))
            self._db.executemany(insert("repeats"), (each for each in repeated if each[1]))
        self._end += len(bodies)

    def matches(self, phrase: str) -> Matches:
        known = self._known.get(phrase, Matches())
        if known.end < self._end:
            quoted = '"' + phrase.replace('"', '""').replace("\0", " ") + '"'
            rows = self._find("words", quoted, known.end)
            repeats = rows and rows & self._find("repeats", quoted, known.end)
            known = Matches(known.rows | rows, known.repeats | repeats, self._end)
            if known.rows.bit_count() >= _LEAST_CACHED_SHARE * self._end:
                self._known[phrase] = known
        return known

    def dump(self) -> bytes:
        with self._db:
            for table in _TABLES:
                self._db.execute(f"INSERT INTO {table}({table}) VALUES ('optimize')")
        self._db.execute("VACUUM")
        return self._db.serialize()

    def _find(self, table: str, quoted: str, first: int) -> Rows:
        # One string is several times faster to fetch than a tuple for each row.
        query = f"SELECT group_concat(rowid) FROM {table} WHERE {table} MATCH ? AND rowid >= ?"
        (found,) = self._db.execute(query, (quoted, first)).fetchone()
        return rows_of(orjson.loads(f"[{found}]")) if found else 0


def _repeated(body: str) -> str:
    counts = Counter(_WORD.findall(body.lower()))
    return " ".join([word for word, count in counts.items() if count > 1])
