"""Checking what is stored against what the log says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from clawvm.core import events
from clawvm.core.errors import DAMAGE, ArchiveError, StoreUnavailableError
from clawvm.core.events import Commit
from clawvm.core.spans import split_remembered
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.engine.engine import SyncEngine
from clawvm.store import snapshots
from clawvm.store.archive.dumps import Dump, scan_scopes
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Op
from clawvm.store.erase import listed_for_user
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.remembered import is_listed
from clawvm.turn import refs

_TABLE = TypeAdapter(PageTable)

_Problems = Iterator[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Finding:
    scope: str
    id: str
    code: str
    detail: str


@dataclass
class Verification:
    scopes: int = 0
    commits: int = 0
    problems: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    """What costs time, and no data."""


def verify_namespace(engine: SyncEngine) -> Verification:
    """Check every scope of the namespace against its log."""
    run, log, result = engine.run, engine.log, Verification()
    for scope in sorted(
        {*run(log.scopes(engine.namespace)), *run(scan_scopes(log, engine.namespace))}
    ):
        run(_verify_scope(log, scope, result))
    return result


def _verify_scope(log: Log, scope: Scope, result: Verification) -> Op[None]:
    try:
        dump = yield from dump_whole(log, scope)
    except ArchiveError as error:
        if error.code not in DAMAGE:
            raise
        result.scopes += 1
        result.problems.append(Finding(scope.kind, scope.id, error.code, str(error)))
        return
    if not (dump.entries or dump.texts or dump.listed):
        return  # It was erased after it was listed.
    result.scopes += 1
    result.commits += len(dump.entries)
    problems = list(_log_problems(dump))
    if not problems:
        commits, table = [events.decode(*entry) for entry in dump.entries], dump.table()
        problems += _text_problems(dump, commits, table)
        problems += _index_problems(dump)
        if not (yield from _owner_lists(log, scope, table)):
            problems.append(("UNLISTED", "it is not among its user's sessions"))
        cached = snapshots.load(dump.snapshot)
        if 0 < cached.seq <= table.seq and commits[cached.seq - 1].id == cached.commit_id:
            problems += _snapshot_problems(cached, commits, table)
        elif cached.seq > table.seq:
            problems.append(("LOG_GAP", f"the log ends before its snapshot, at {table.seq}"))
        elif dump.snapshot:
            why = "its snapshot is passed over, and the log is read instead"
            result.notes.append(Finding(scope.kind, scope.id, "SNAPSHOT_UNUSABLE", why))
    result.problems += [Finding(scope.kind, scope.id, *problem) for problem in problems]


def _log_problems(dump: Dump) -> _Problems:
    if not dump.entries:
        yield "LOG_GAP", "its log is gone"
    previous = 0
    for entry in dump.entries:
        if entry.seq != previous + 1:
            yield "LOG_GAP", f"commit {previous + 1} is missing"
        previous = entry.seq
        try:
            events.decode(*entry)
        except StoreUnavailableError as error:
            yield "LOG_UNREADABLE", str(error)


def _index_problems(dump: Dump) -> _Problems:
    if not dump.listed:
        yield "UNLISTED", "it is not among the namespace's scopes"
    if (latest := max(dump.guards.values(), default=0)) > len(dump.entries):
        yield "LOG_GAP", f"the log ends at commit {len(dump.entries)}, but {latest} was written"


def _owner_lists(log: Log, scope: Scope, table: PageTable) -> Op[bool]:
    if not (opened := table.transcript.opened) or opened.user is None:
        return True
    group = table.transcript.remember
    if group is not None and not (yield from is_listed(log, scope, opened.user, group)):
        return False
    return (yield from listed_for_user(log, scope, opened.user))


def _text_problems(dump: Dump, commits: Sequence[Commit], table: PageTable) -> _Problems:
    needed = dict.fromkeys(_transcript_refs(commits, table), "the transcript")
    needed |= {refs.stage(stage): "a staged write" for stage in table.memory.stages}
    for page, row in table.memory.rows.items():
        for version, revision in enumerate(row.revisions, 1):
            for ref in filter(None, (revision.ref, revision.structured)):
                if version > row.erased_through:
                    needed[ref] = f"page {page!r}, version {version}"
                elif ref in dump.texts:
                    yield "TEXT_NOT_ERASED", f"{ref}, of page {page!r}, is still stored"
    for ref, owner in needed.items():
        if ref not in dump.texts:
            yield "TEXT_MISSING", f"{ref}, of {owner}"
    for ref, stored in dump.texts.items():
        try:
            decode_text(stored)
        except ValueError:
            yield "TEXT_UNREADABLE", f"{ref} is not JSON"


def _transcript_refs(commits: Sequence[Commit], table: PageTable) -> Iterator[str]:
    rows, erased = table.transcript.rows, table.transcript.erased
    changed = erased | table.transcript.erased_in_part
    dropped = tuple(refs.made_from(n) for n, row in rows.items() if {n, row.unit} & changed)
    yield from map(refs.story, table.transcript.stories)
    copies: list[str] = []
    for event in (event for commit in commits for event in commit.events):
        match event:
            case events.CopiesErased():
                copies.clear()  # It does not say which.
            case events.MessageAdded():
                yield refs.original(event.page)
                if event.page not in erased:
                    yield refs.fingerprint(event.page)
            case events.SlotSet():
                yield refs.slot(event.slot, event.version)
            case events.StoryWritten(used=True) if any(map(event.covers, changed)):
                dropped += (refs.made_from_story(event),)
            case events.TurnTaken():
                for part in (part for block in event.blocks for part in block.parts):
                    if split_remembered(part.page):
                        copies.append(part.ref)
                    elif part.ref and not part.ref.startswith(dropped):
                        yield part.ref
    yield from copies


def _snapshot_problems(cached: PageTable, commits: Sequence[Commit], table: PageTable) -> _Problems:
    for commit in commits[cached.seq :]:
        cached.apply(commit)
    found, expected = _fields(cached), _fields(table)
    # A snapshot leaves old messages out on purpose.
    for fields in (found, expected):
        rows = dict(fields["transcript.rows"])
        fields["transcript.rows"] = [rows.get(page) for page in cached.transcript.rows]
    if differing := [name for name in expected if found[name] != expected[name]]:
        yield "SNAPSHOT_MISMATCH", f"its snapshot and its log disagree on {', '.join(differing)}"


def _fields(table: PageTable) -> dict[str, Any]:
    """List a table's fields by dotted name, keeping the order of its rows."""
    fields = dict(_TABLE.dump_python(table))
    for part in ("transcript", "memory"):
        for name, value in fields.pop(part).items():
            fields[f"{part}.{name}"] = list(value.items()) if isinstance(value, dict) else value
    return fields
