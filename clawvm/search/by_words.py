"""Searches by words, and ranks the passages by BM25.

FTS5's own `bm25()` visits every match, and counts the pages that were replaced or hidden. Here a
rough sum over all the matches picks the passages worth scoring, and only those that can be found
count. So two indexes of the same pages give the same results, however each was built.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import orjson

from clawvm.core.spans import Span, SpanScope
from clawvm.search import row_sets
from clawvm.search.index import Document, RankedPassage, split
from clawvm.search.postings import Postings
from clawvm.search.row_sets import Rows
from clawvm.text.words import indexable, phrases

_ESCAPE = re.compile(r"\\[nrt]")
_MESSAGES = ("history", "remembered")

_MOST_PHRASES = 32
_LEAST_CANDIDATES = 30
_ROUGH_STEPS = 4
"""The rough sum counts a word's weight in such parts of 1."""
_LENGTH_CLASSES = (30, 60, 120, 240, 480)
_COMMON_ROWS = 3_000

# As if a scope had so many more passages, which keeps the scores of a small one comparable with
# those of a large one.
_FILLER_ROWS = 256
# With a low k1, holding another of the words counts for more than being short or repeating one.
_K1, _B, _SCALE = 0.3, 0.75, 2.2
_USUAL_CHARS = 200
_REPEATED = 2.5
# An answer seldom repeats the words of its question, so a message gains from those beside it.
_NEIGHBOUR_SHARES = (0.6, 0.4)
_FEW_DEAD_ROWS = 1_000


@dataclass(slots=True)
class _Passages:
    """What is known of each row, in columns, which load much faster than an object for each."""

    scope: SpanScope = "history"
    keys: list[str] = field(default_factory=list)
    """Empty for a row whose page was replaced or taken out."""
    revisions: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    runs: dict[str, list[list[int]]] = field(default_factory=dict)
    """The first row and the end of each run of a session's rows."""
    latest: dict[str, float] = field(default_factory=dict)
    """When each session's last message was stored."""

    def span(self, row: int) -> Span:
        page, session = self.keys[row], ""
        if self.scope == "remembered":
            page, _, session = page.partition("@")
        start = self.starts[row]
        end = start + self.lengths[row]
        return Span(self.scope, page, self.revisions[row], start, end, session)


class _Word(NamedTuple):
    """One phrase of a query, among the rows that can be found."""

    rows: Rows
    repeats: Rows
    matches: int
    weight: float


class WordIndex:
    """An `Index` that finds the words of a query, and a memory page by its id too."""

    def __init__(self) -> None:
        self._postings, self._passages = Postings(), _Passages()
        self._last_row: dict[str, int] = {}
        self._live: Rows = 0
        self._shorter: list[Rows] = [0] * len(_LENGTH_CLASSES)

    def __len__(self) -> int:
        """Count the passages that it was ever given."""
        return len(self._passages.keys)

    @property
    def is_wasteful(self) -> bool:
        """Most of its rows are of pages that were replaced, so a new index would be smaller."""
        return len(self) > 2 * self._live.bit_count() + _FEW_DEAD_ROWS

    def dump(self) -> bytes:
        """Return what `load` needs. It has the words of the pages, so erasure must reach it."""
        sets = [hex(each) for each in (self._live, *self._shorter)]
        return orjson.dumps([self._passages, sets]) + b"\n" + self._postings.dump()

    @classmethod
    def load(cls, dumped: bytes) -> WordIndex:
        index, (heading, _, postings) = cls(), dumped.partition(b"\n")
        columns, sets = orjson.loads(heading)
        index._passages = _Passages(**columns)
        index._postings = Postings(postings, len(index))
        index._last_row = {key: row for row, key in enumerate(index._passages.keys) if key}
        index._live, *index._shorter = (int(each, 16) for each in sets)
        return index

    def update(self, documents: Iterable[Document]) -> None:
        latest = {document.key: document for document in documents}
        new = [(each, *ends) for each in latest.values() for ends in split(each.text)]
        # First, so that an update that fails changes nothing.
        self._postings.add([_body(*each) for each in new])
        passages, first = self._passages, len(self)
        gone = [row for key in latest.keys() & self._last_row.keys() for row in self._rows(key)]
        for row in gone:
            self._last_row.pop(passages.keys[row], None)
            passages.keys[row] = passages.titles[row] = ""
        for row, (document, start, end) in enumerate(new, first):
            key = document.key
            self._last_row[key], passages.scope = row, document.scope
            passages.keys.append(key)
            passages.revisions.append(document.revision)
            passages.titles.append(document.title)
            passages.starts.append(start)
            passages.lengths.append(end - start)
            passages.latest[document.session] = document.at
            runs = passages.runs.setdefault(document.session, [])
            if runs and runs[-1][1] == row:
                runs[-1][1] += 1
            else:
                runs.append([row, row + 1])
        self._live = self._live ^ row_sets.rows_of(gone) | row_sets.between(first, len(self))
        for place, most in enumerate(_LENGTH_CLASSES):
            short = [row for row, length in enumerate(passages.lengths[first:]) if length <= most]
            self._shorter[place] |= row_sets.rows_of(short) << first

    def rows_of_pages(self, keys: Iterable[str]) -> Rows:
        return row_sets.rows_of([row for key in keys for row in self._rows(key)])

    def rows_of_session(self, session: str) -> Rows:
        return sum(row_sets.between(*run) for run in self._passages.runs.get(session, ()))

    def search(
        self,
        query: str,
        limit: int,
        weight: Callable[[str], float],
        per_page: int = 1,
        hidden: Rows = 0,
    ) -> list[RankedPassage]:
        """Search as if the `hidden` rows had never been indexed."""
        visible = row_sets.without(self._live, hidden)
        total = visible.bit_count()
        asked = [self._word(phrase, visible, total) for phrase in phrases(query)]
        words = sorted((w for w in asked if w.matches), key=lambda w: w.matches)[:_MOST_PHRASES]
        scorer = _Scorer(words, self._passages.lengths)
        # A word that no passage holds is the rarest of all, so a query on another subject fails.
        whole = sum(_rarity(word, total) for word in asked)
        found, common = [], max(_COMMON_ROWS, total // 2)
        for score, row in self._rank(words, scorer, limit, weight, per_page):
            held = [w for w in scorer.words(scorer.held(row)) if w.matches <= common]
            share = sum(_rarity(word, total) for word in held) / whole
            span, title = self._passages.span(row), self._passages.titles[row]
            found.append(RankedPassage(score, span, title, len(held), share))
        return found

    def _word(self, phrase: str, visible: Rows, total: int) -> _Word:
        matches = self._postings.matches(phrase)
        rows = matches.rows & visible
        count = rows.bit_count()
        weight = math.log((total + _FILLER_ROWS + 1) / (count + 0.5))
        return _Word(rows, matches.repeats & visible, count, weight)

    def _rank(
        self,
        words: list[_Word],
        scorer: _Scorer,
        limit: int,
        weight: Callable[[str], float],
        per_page: int,
    ) -> list[tuple[float, int]]:
        """Score the likeliest rows, and go on past pages that weigh little or have many of them."""
        keys, left, repeats = self._passages.keys, 0, 0
        for word in words:
            left, repeats = left | word.rows, repeats | word.repeats
        rough = row_sets.add_up((w.rows, max(1, round(_ROUGH_STEPS * w.weight))) for w in words)
        digits = [*rough, repeats, *self._shorter[::-1]]
        count, scores = max(_LEAST_CANDIDATES, 2 * limit), dict[int, float]()
        full, held, alone = Counter[str](), scorer.held, [list[int]()]
        while left:
            above, tied = row_sets.best(left, digits, count)
            rows = list(row_sets.descending(above))
            rows += islice(self._newest_first(tied), count - len(rows))
            around = {row: self._around(row) if len(words) > 1 else alone for row in rows}
            # A neighbour with another of the words may be the better of the two.
            beside = {r for row in rows for r in around[row][0] if held(r) & ~held(row)}
            for row in beside.union(rows).difference(scores):
                factor = weight(keys[row])
                scores[row] = factor * scorer.score(row, around.get(row) or self._around(row))
                full[keys[row]] += factor >= 1
            if len(rows) < count or sum(min(per_page, n) for n in full.values()) >= limit:
                break
            spent = self.rows_of_pages(key for key, n in full.items() if n >= per_page)
            left, count = row_sets.without(left, row_sets.rows_of(rows) | spent), 2 * count
        ranked, taken = [], Counter[str]()
        for row in sorted(scores, key=lambda r: (scores[r], self._recency(r), r), reverse=True):
            taken[keys[row]] += 1
            if scores[row] and taken[keys[row]] <= per_page:
                ranked.append((scores[row], row))
        return ranked[:limit]

    def _newest_first(self, rows: Rows) -> Iterator[int]:
        """Order rows by their sessions and pages, and not by when they happened to be indexed."""
        passages = self._passages
        for _, session in sorted(zip(passages.latest.values(), passages.latest, strict=True))[::-1]:
            for first, end in reversed(passages.runs[session]):
                if run := rows >> first & row_sets.between(0, end - first):
                    yield from (first + row for row in row_sets.descending(run))

    def _recency(self, row: int) -> tuple[float, str]:
        passages = self._passages
        session = passages.keys[row].partition("@")[2] if passages.scope == "remembered" else ""
        return passages.latest[session], session

    def _rows(self, key: str) -> range:
        """Return a page's rows, which are consecutive."""
        keys, first = self._passages.keys, self._last_row.get(key, -1)
        end = first + 1
        while first >= 0 and keys[first] == key:
            first -= 1
        return range(first + 1, end)

    def _around(self, row: int) -> list[list[int]]:
        """List the nearest passages of the messages one away from this one's, and then two."""
        passages, last_row = self._passages, self._last_row
        if passages.scope not in _MESSAGES:
            return [[]]
        key = passages.keys[row]
        page, at, session = key.partition("@")
        sides = [-1] * (not passages.starts[row]) + [1] * (last_row[key] == row)
        number, around = int(page[1:]), list[list[int]]()
        for distance in range(1, len(_NEIGHBOUR_SHARES) + 1):
            around.append([])
            for side in sides:
                other = f"m{number + side * distance}{at}{session}"
                if (near := last_row.get(other)) is not None:
                    is_long = side > 0 and passages.starts[near]
                    around[-1].append(self._rows(other)[0] if is_long else near)
        return around


class _Scorer:
    """BM25 for the words of one query. A set of them is a number, with a bit for each."""

    def __init__(self, words: list[_Word], lengths: list[int]) -> None:
        size = len(lengths) // 8 + 1
        # A bit of an integer takes as long to test as the integer is, and a byte does not.
        self._rows = [(1 << n, word.rows.to_bytes(size, "little")) for n, word in enumerate(words)]
        self._repeats = [word.repeats.to_bytes(size, "little") for word in words]
        self._words, self._lengths = words, lengths
        self._held, self._weights = dict[int, int](), {0: 0.0}

    def held(self, row: int) -> int:
        """Return the set of the words that a row holds."""
        if (held := self._held.get(row)) is None:
            held, byte, bit = 0, row >> 3, 1 << (row & 7)
            for word, rows in self._rows:
                if rows[byte] & bit:
                    held |= word
            self._held[row] = held
        return held

    def words(self, held: int) -> list[_Word]:
        return [word for n, word in enumerate(self._words) if held >> n & 1]

    def score(self, row: int, around: list[list[int]]) -> float:
        """Score a row, with a share of each word that it lacks and a row around it holds."""
        held, score, byte, bit = self.held(row), 0.0, row >> 3, 1 << (row & 7)
        damping = _K1 * (1 - _B + _B * self._lengths[row] / _USUAL_CHARS)
        for n, word in enumerate(self._words):
            if held >> n & 1:
                times = _REPEATED if self._repeats[n][byte] & bit else 1
                score += word.weight * times / (times + damping)
        for share, rows in zip(_NEIGHBOUR_SHARES, around, strict=False):
            before = held
            for each in rows:
                held |= self.held(each)
            if (gained := held ^ before) not in self._weights:
                self._weights[gained] = sum(word.weight for word in self.words(gained))
            score += share * self._weights[gained] / (1 + _K1)
        return _SCALE * score


def _rarity(word: _Word, total: int) -> float:
    return math.log1p(total / (word.matches + 1))


def _body(document: Document, start: int, end: int) -> str:
    """Return the words by which a passage is found."""
    text = (document.text or "")[start:end]
    # In JSON the word after a line break reads "\\nword"; in a Windows path that is the word.
    unescaped = _ESCAPE.sub(" ", text) if "\\" in text else text
    both = text if unescaped == text else f"{text}\n{unescaped}"
    heading = document.title if document.scope in _MESSAGES else document.page
    return indexable(f"{heading}\n{both}").replace("\0", " ")
