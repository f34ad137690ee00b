"""Shrinks JSON to smaller JSON. Keys, ids, counts, errors and outliers go last."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

from clawvm.core.texts import to_json
from clawvm.text.labels import Safe, escape

_MOST_DEPTH = 30
_FEWEST_ROWS = 3
_MOST_COLUMNS = 60
_MOST_OUTLIERS = 8
_LONGEST_PATH = 200
_ID_KEY = re.compile(r"(?i)(^|[_.])(id|uuid|key|number|sku|sha|name|path|url)$|(?-i:Id$)")
_TROUBLE = re.compile(r"(?i)error|fail|exception|denied|timeout")
# Each step keeps fewer items of a list whole, fewer ids of the rest, and shorter strings.
_STEPS = (
    (10**9, 0, 400),
    (40, 2_000, 200),
    (12, 400, 120),
    (4, 100, 80),
    (1, 40, 60),
    (0, 40, 40),
    (0, 8, 30),
    (0, 0, 20),
)


def shrink_json(value: Any, chars: int, note: str = "") -> Safe | None:
    """Shrinks a value to `chars`, with `note` inside it. Returns None if it cannot be done."""
    tables: dict[int, _Table | None] = {}
    for items, ids, string_chars in _STEPS:
        smaller = _Shrinker(min(items, chars), min(ids, chars), string_chars, tables).shrink(
            value, 0
        )
        if len(to_json(smaller)) <= chars and len(text := _spelled(smaller, note)) <= chars:
            return text
    return None


def _spelled(value: dict[str, Any] | list[Any], note: str) -> Safe:
    """Spells a value as JSON, and adds the note once everything else has been escaped."""
    if not note:
        return escape(to_json(value))
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key != "_note"}
    ending = to_json({"_note": note} if isinstance(value, dict) else [note])[1:]
    return Safe(escape(to_json(value)[:-1]) + ("," if value else "") + ending)


def leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yields each scalar with the key that it stands under."""
    if isinstance(value, dict) and depth < _MOST_DEPTH:
        for name, item in value.items():
            # "id" says less than what it is the id of, and a key that is itself an id says nothing.
            vague = key and (name == "id" or any(map(str.isdigit, name[-3:-1])))
            yield from leaves(item, key if vague else name, depth + 1)
    elif isinstance(value, list) and depth < _MOST_DEPTH:
        for item in value:
            yield from leaves(item, key, depth + 1)
    elif not isinstance(value, dict | list):
        yield key, value


class _Table:
    """Records that are alike, with their keys said once."""

    def __init__(self, rows: list[dict[str, Any]], columns: list[str]) -> None:
        self.rows = rows
        values = {column: [to_json(row.get(column)) for row in rows] for column in columns}
        spread = {column: Counter(each) for column, each in values.items()}
        self.same = {column: rows[0].get(column) for column in columns if len(spread[column]) == 1}
        self.columns = [column for column in columns if column not in self.same]
        named = [column for column in self.columns if _ID_KEY.search(column)]
        self.id_columns = sorted(named or self.columns[:1], key=lambda c: -len(spread[c]))[:2]
        odd: list[int] = []
        for column in self.columns:
            odd += _trouble(column, rows, values[column], spread[column])
        for column in self.columns:
            odd += _rare(values[column], spread[column]) + _extreme([r.get(column) for r in rows])
        self.outliers = list(dict.fromkeys(odd))[:_MOST_OUTLIERS]


class _Shrinker:
    def __init__(self, items: int, ids: int, chars: int, tables: dict[int, _Table | None]) -> None:
        self.items, self.ids, self.chars, self.tables = items, ids, chars, tables

    def shrink(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            keep = max(self.chars, 200) if _TROUBLE.search(value[:80]) else self.chars
            cut = len(value) - keep
            return f"{value[:keep]}[... {cut:,} more characters]" if cut > 40 else value
        if not isinstance(value, dict | list):
            return value
        if depth > _MOST_DEPTH:
            return "[nested value omitted]"
        if id(value) not in self.tables:
            self.tables[id(value)] = _as_table(value)
        if table := self.tables[id(value)]:
            return self._table(table, depth)
        most = max(self.items, self.ids, 8)
        if isinstance(value, list):
            more = [f"[... {len(value) - most:,} more of {len(value):,}]"] * (len(value) > most)
            return [self.shrink(item, depth + 1) for item in value[:most]] + more
        most = max(most, 30)
        keys = [key for index, key in enumerate(value) if index < most or _TROUBLE.search(key)]
        kept = {key: self.shrink(value[key], depth + 1) for key in keys}
        return kept | ({"_more_keys": len(value) - len(keys)} if len(value) > len(keys) else {})

    def _table(self, table: _Table, depth: int) -> dict[str, Any]:
        rows = table.rows
        outliers = table.outliers if self.ids else table.outliers[:1]
        whole = sorted({*range(min(self.items, len(rows))), *outliers})
        smaller: dict[str, Any] = {"_count": len(rows)}
        if table.same:
            smaller["_in_all"] = {k: self.shrink(v, depth + 1) for k, v in table.same.items()}
        smaller["_columns"] = table.columns
        if whole:
            smaller["_rows"] = [
                [self.shrink(rows[index].get(column), depth + 1) for column in table.columns]
                for index in whole
            ]
        shown = set(whole)
        if rest := [row for index, row in enumerate(rows) if index not in shown][: self.ids]:
            smaller["_other_rows"] = {
                column: [self.shrink(row.get(column), depth + 1) for row in rest]
                for column in table.id_columns
            }
        return smaller


def _as_table(value: dict[str, Any] | list[Any]) -> _Table | None:
    records = list(value.values()) if isinstance(value, dict) else value
    if len(records) < _FEWEST_ROWS or not all(isinstance(r, dict | list) and r for r in records):
        return None
    rows = [dict(_flat(record, "", 0)) for record in records]
    if isinstance(value, dict) and not all(
        k in r.values() for k, r in zip(value, rows, strict=True)
    ):
        rows = [{"_key": key} | row for key, row in zip(value, rows, strict=True)]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    alike = sum(map(len, rows)) > 0.6 * len(rows) * len(columns)
    return _Table(rows, columns) if alike and len(columns) <= _MOST_COLUMNS else None


def _flat(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    is_record = isinstance(value, dict) or (isinstance(value, list) and not depth)
    if not is_record or not value or depth > 3 or len(path) > _LONGEST_PATH:
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flat(item, f"{path}.{key}" if path else str(key), depth + 1)


def _trouble(
    column: str, rows: list[dict[str, Any]], values: list[str], spread: Counter[str]
) -> list[int]:
    if _TROUBLE.search(column):
        return [index for index, row in enumerate(rows) if row.get(column)][:_MOST_OUTLIERS]
    bad = {value for value in spread if _TROUBLE.search(value[:200])}
    return [index for index, value in enumerate(values) if value in bad][:_MOST_OUTLIERS]


def _rare(values: list[str], spread: Counter[str]) -> list[int]:
    """Finds the rows with a rare value, in a column of a few repeated ones."""
    if len(spread) > 5:
        return []
    return [index for index, value in enumerate(values) if spread[value] * 20 <= len(values)][:2]


def _extreme(values: list[Any]) -> list[int]:
    numbers = {i: v for i, v in enumerate(values) if type(v) in (int, float) and abs(v) < 1e300}
    if len(numbers) < 8:
        return []
    middle = median(numbers.values())
    usual = median(abs(number - middle) for number in numbers.values())
    furthest = max(numbers, key=lambda index: abs(numbers[index] - middle))
    return [furthest] if abs(numbers[furthest] - middle) > 10 * usual else []
