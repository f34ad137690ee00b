"""The export format: JSON Lines of a header, each scope with its commits and text, and an end.

Each line's `record` says what it is:

- `clawvm-export` comes first, with the `version` of this format and the `namespace`.
- `scope` has `kind`, `id`, `guards`, `receipts`, `receipt_expiry`, and how many `commits` and
  `texts` follow it.
- `commit` has `seq`, `id`, and the `entry` with its events.
- `text` has `ref`, and the `stored` JSON as a string.
- `end` comes last, with the number of `scopes`, so that a file that was cut off is refused.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, TextIO, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from clawvm.core import events
from clawvm.core.errors import InvalidInputError, NewerFormatError, StoreUnavailableError
from clawvm.core.pages import MAX_NAME_CHARS, ScopeKind
from clawvm.store.archive.dumps import Dump, Entry
from clawvm.store.keys import Scope

VERSION = 1

_Count = Annotated[int, Field(ge=0, lt=2**53)]
_Name = Annotated[str, StringConstraints(min_length=1)]


class _Record(BaseModel):
    model_config = ConfigDict(strict=True)


class _Header(_Record):
    record: Literal["clawvm-export"] = "clawvm-export"
    version: int
    namespace: str


class _Scope(_Record):
    record: Literal["scope"] = "scope"
    kind: ScopeKind
    id: Annotated[str, StringConstraints(max_length=MAX_NAME_CHARS)]
    commits: Annotated[int, Field(ge=1)]
    texts: _Count
    guards: dict[_Name, _Count]
    receipts: dict[_Name, Annotated[str, StringConstraints(pattern=r"^[0-9]+ \S+$")]]
    receipt_expiry: dict[_Name, _Count]


class _Commit(_Record):
    record: Literal["commit"] = "commit"
    seq: int
    id: _Name
    entry: dict[str, Any]


class _Text(_Record):
    record: Literal["text"] = "text"
    ref: _Name
    stored: str
    """The stored JSON as a string, so that it comes back byte for byte."""


class _End(_Record):
    record: Literal["end"] = "end"
    scopes: _Count


R = TypeVar("R", bound=_Record)


def export_lines(namespace: str, dumps: Iterable[Dump]) -> Iterator[str]:
    """Yield an export's lines, in ASCII, which no terminal obeys and no shell re-encodes."""
    return (json.dumps(dict(each), separators=(",", ":")) for each in _records(namespace, dumps))


def _records(namespace: str, dumps: Iterable[Dump]) -> Iterator[_Record]:
    yield _Header(version=VERSION, namespace=namespace)
    scopes = 0
    for dump in dumps:
        scopes += 1
        yield _Scope(
            kind=dump.scope.kind,
            id=dump.scope.id,
            commits=len(dump.entries),
            texts=len(dump.texts),
            guards=dump.guards,
            receipts=dump.receipts,
            receipt_expiry=dump.receipt_expiry,
        )
        for entry in dump.entries:
            yield _Commit(seq=entry.seq, id=entry.id, entry=orjson.loads(entry.payload))
        for ref, text in dump.texts.items():
            yield _Text(ref=ref, stored=text.decode("utf-8", "surrogateescape"))
    yield _End(scopes=scopes)


def require_restorable(dump: Dump) -> None:
    """Raise for a damaged scope, as what cannot be restored must not pass for a backup."""
    for expected, entry in enumerate(dump.entries, 1):
        if problem := _entry_problem(entry, expected):
            message = f"{dump.scope.path} is damaged: {problem} Run clawvm verify."
            raise StoreUnavailableError(message, code="STORE_FORMAT")


def _entry_problem(entry: Entry, expected: int) -> str | None:
    if entry.seq != expected:
        return f"commit {expected} is missing."
    try:
        at = events.decode(*entry).at
    except NewerFormatError:
        raise
    except StoreUnavailableError as error:
        return str(error)
    return None if isinstance(at, int | float) and 0 <= at < 2**33 else "a commit has no time."


Bookmark = tuple[int, int]


class ExportReader:
    """Reads and checks an export file, one scope at a time."""

    def __init__(self, file: TextIO, name: str, namespace: str) -> None:
        self._file, self._name, self._namespace = file, name, namespace
        self._line = 0

    def scopes(self) -> Iterator[tuple[Bookmark, Dump]]:
        """Yield each scope. The file is whole only if this reaches its end."""
        header = self._next()
        if header.get("record") != "clawvm-export":
            raise self._error("this is not a file that clawvm export wrote.")
        if header.get("version") != VERSION:
            found = f"{header.get('version')!r:.20}"
            problem = f"its format version is {found}; this ClawVM reads {VERSION}."
            newer = isinstance(header.get("version"), int) and header["version"] > VERSION
            raise self._error(f"a newer ClawVM wrote it: {problem}" if newer else problem)
        seen: set[Scope] = set()
        while True:
            bookmark, fields = (self._file.tell(), self._line), self._next()
            if fields.get("record") == "end":
                break
            dump = self._scope(fields)
            if dump.scope in seen:
                raise self._error(f"{dump.scope.kind} {dump.scope.id!r} is there twice.")
            seen.add(dump.scope)
            yield bookmark, dump
        if (expected := self._parse(_End, fields).scopes) != len(seen):
            raise self._error(f"it should hold {expected} scopes, but holds {len(seen)}.")
        if self._next_line():
            raise self._error("more follows the closing record.")

    def scope_at(self, bookmark: Bookmark) -> Dump:
        offset, self._line = bookmark
        self._file.seek(offset)
        return self._scope(self._next())

    def _scope(self, fields: dict[str, Any]) -> Dump:
        about = self._parse(_Scope, fields)
        if (about.kind == "shared") == bool(about.id):
            raise self._error("a user or a session needs an id, and the shared scope has none.")
        scope = Scope(self._namespace, about.kind, about.id)
        dump = Dump(scope, [], {}, about.guards, about.receipts, about.receipt_expiry)
        try:
            for expected in range(1, about.commits + 1):
                commit = self._parse(_Commit, self._next())
                dump.entries.append(Entry(commit.seq, commit.id, orjson.dumps(commit.entry)))
                if problem := _entry_problem(dump.entries[-1], expected):
                    raise self._error(problem)
            for _ in range(about.texts):
                text = self._parse(_Text, self._next())
                if text.ref in dump.texts:
                    raise self._error(f"the text {text.ref!r} is there twice.")
                dump.texts[text.ref] = text.stored.encode("utf-8", "surrogateescape")
        except NewerFormatError as error:
            raise self._error(str(error).replace("This store", "it", 1)) from None
        except (orjson.JSONEncodeError, UnicodeEncodeError):
            raise self._error("it holds a value that cannot be stored.") from None
        return dump

    def _parse(self, kind: type[R], fields: dict[str, Any]) -> R:
        if fields.get("record") != (name := kind.model_fields["record"].default):
            raise self._error(f"a {name} record should be here. Lines were lost or added.")
        try:
            return kind.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise self._error(f"{first['loc'][0]}: {first['msg']}.") from None

    def _next(self) -> dict[str, Any]:
        if not (line := self._next_line()):
            raise self._error("the file is cut off: it has no closing record.")
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            raise self._error("not one whole JSON value. Is the file cut off?") from None
        if not isinstance(fields, dict):
            raise self._error("a record must be a JSON object.")
        return fields

    def _next_line(self) -> str:
        while line := self._file.readline():
            self._line += 1
            if line.strip():
                break
        return line

    def _error(self, problem: str) -> InvalidInputError:
        line = max(self._line, 1)
        return InvalidInputError(f"{self._name}, line {line}: {problem}", line=line)
