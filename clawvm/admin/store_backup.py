"""Backups of a whole store, in a folder or a bucket.

A backup is a dated folder of parts, each a compressed export, so that no size of store has to fit
in memory. Its `backup.json` is written last, and a folder without one is not a backup.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import orjson
from pydantic import BaseModel, ValidationError

from clawvm.admin.backup import check_export, dump_namespace, restore_export
from clawvm.admin.export_file import ExportReader, export_lines
from clawvm.core.audit import Record, record
from clawvm.core.errors import InvalidInputError
from clawvm.engine.archiving import archive_session
from clawvm.engine.engine import SyncEngine
from clawvm.store import audit, erasure_markers, outbox
from clawvm.store.archive.dumps import Dump
from clawvm.store.archive.objects import Objects
from clawvm.store.tenants import TenantSettings

_CONTENTS = "backup.json"
_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z")
_PART_BYTES = 16 * 2**20
_RECORDS_PER_PART = 20_000
# A restore sends sessions that had been idle this long straight on to the archive.
_IDLE_SECONDS = 3_600


class Part(BaseModel):
    namespace: str
    file: str
    sha256: str


class Backup(BaseModel):
    name: str
    namespaces: dict[str, TenantSettings] = {}
    scopes: int = 0
    parts: list[Part] = []
    audit: list[Part] = []
    """The audit records, as compressed JSON lists."""
    markers: list[Part] = []
    """What erased sessions have left, so that no adapter stores them again."""
    unreadable: list[str] = []
    """Why each scope that it lacks could not be read."""


def back_up(engine: SyncEngine, objects: Objects) -> Backup:
    """Write a new backup, unless the store is empty. A damaged scope does not stop the others."""
    backup = Backup(name=f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + "Z")
    if not (namespaces := engine.run(outbox.namespaces(engine.log))):
        return backup  # Redis may have lost its data, and this would then hide the good backups.
    for namespace in namespaces:
        backup.namespaces[namespace] = engine.run(engine.log.tenants.read(namespace))
        for dumps in _in_parts(dump_namespace(engine.view(namespace), backup.unreadable)):
            text = "".join(f"{line}\n" for line in export_lines(namespace, dumps))
            file = f"{len(backup.parts):06}.jsonl.gz"
            backup.parts.append(_write(objects, backup.name, namespace, file, text.encode()))
            backup.scopes += len(dumps)
        if markers := engine.run(erasure_markers.dump(engine.log, namespace)):
            file, body = f"erased-{len(backup.markers):06}.json.gz", orjson.dumps(markers)
            backup.markers.append(_write(objects, backup.name, namespace, file, body))
        # They are read last, so that every change in the backup has its record.
        for records in _audit_records(engine, namespace):
            file, body = f"audit-{len(backup.audit):06}.json.gz", orjson.dumps(records)
            backup.audit.append(_write(objects, backup.name, namespace, file, body))
    objects.put(f"{backup.name}/{_CONTENTS}", backup.model_dump_json(indent=1).encode())
    return backup


def prune(objects: Objects, keep: int) -> list[str]:
    """Delete what is older than the newest `keep` backups, finished or not. Return the names."""
    files = _files(objects)
    whole = [name for name in files if _CONTENTS in files[name]]
    old = [name for name in files if whole and name < whole[-keep:][0]]
    for name in old:
        for file in sorted(files[name], key=lambda each: each != _CONTENTS):
            objects.delete(f"{name}/{file}")
        objects.tidy(name)
    return old


def restore(engine: SyncEngine, objects: Objects, name: str | None) -> tuple[Backup, int]:
    """Restore a backup. Nothing is written until all of it is checked, and every scope's place.

    Return it, and how many of its scopes were already stored and so were left as they are.
    """
    run, log, backup = engine.run, engine.log, _chosen(objects, name)

    def content(part: Part) -> bytes:
        return gzip.decompress(_read(objects, backup.name, part))

    def reader(part: Part) -> ExportReader:
        text = io.StringIO(content(part).decode())
        return ExportReader(text, f"{backup.name}/{part.file}", part.namespace)

    for part in (*backup.audit, *backup.markers, *backup.parts):
        _read(objects, backup.name, part)
    for part in backup.parts:
        check_export(engine.view(part.namespace), reader(part))
    if log.archive.objects:
        run(log.archive.checked())
    # Retention comes first, or the workers' own would erase sessions as they arrive. The limit on
    # bytes comes last, as a tenant may have been over it.
    owed: dict[str, TenantSettings] = {}
    for namespace, settings in backup.namespaces.items():
        unlimited = settings.model_copy(update={"stored_bytes": None})
        if (now := run(log.tenants.read(namespace))) in (TenantSettings(), unlimited):
            owed |= {namespace: settings} if settings != unlimited else {}
            if now != unlimited:
                run(log.tenants.write(namespace, unlimited))
    for part in backup.audit:
        run(audit.add(log, part.namespace, orjson.loads(content(part))))
    for part in backup.markers:
        newer = run(erasure_markers.dump(log, part.namespace))
        run(erasure_markers.restore(log, part.namespace, orjson.loads(content(part)) | newer))
    present = 0
    # Parts were written with the sessions first, and a session refers to the scopes after it.
    for part in reversed(backup.parts):
        for each in restore_export(engine.view(part.namespace), reader(part)):
            present += not each.created
            is_idle = each.written < time.time() - _IDLE_SECONDS
            if log.archive.objects and each.scope.kind == "session" and is_idle:
                run(archive_session(log, each.scope, _IDLE_SECONDS))
    for namespace in backup.namespaces:
        if namespace in owed:
            run(log.tenants.write(namespace, owed[namespace]))
        run(audit.add(log, namespace, [record("restore", namespace, backup=backup.name)]))
    return backup, present


def _chosen(objects: Objects, name: str | None) -> Backup:
    """Find the backup of this name, by default the newest that lacks nothing."""
    finished = [each for each, files in _files(objects).items() if _CONTENTS in files]
    for each in reversed(finished):
        if name in (None, each):
            try:
                backup = Backup.model_validate_json(objects.get(f"{each}/{_CONTENTS}") or b"")
            except ValidationError:
                problem = f"{each}/{_CONTENTS} is damaged. Choose another with --name."
                raise InvalidInputError(problem) from None
            if name or not backup.unreadable:
                return backup.model_copy(update={"name": each})
    others = f" Choose one with --name: {', '.join(finished[-5:])}." if finished else ""
    wanted = f"backup {name!r}" if name else "whole backup"
    raise InvalidInputError(f"{objects.place} has no {wanted}.{others}", code="NOT_FOUND")


def _audit_records(engine: SyncEngine, namespace: str) -> Iterator[list[Record]]:
    cursor = None
    while True:
        page = audit.find(engine.log, namespace, audit.Query(), _RECORDS_PER_PART, cursor)
        records, cursor = engine.run(page)
        yield from [records] if records else []
        if cursor is None:
            return


def _write(objects: Objects, name: str, namespace: str, file: str, content: bytes) -> Part:
    body = gzip.compress(content, 3)
    objects.put(f"{name}/{file}", body)
    return Part(namespace=namespace, file=file, sha256=hashlib.sha256(body).hexdigest())


def _read(objects: Objects, name: str, part: Part) -> bytes:
    body = objects.get(f"{name}/{part.file}")
    if body is None or hashlib.sha256(body).hexdigest() != part.sha256:
        state = "missing" if body is None else "damaged"
        raise InvalidInputError(f"{name}/{part.file} is {state}. Choose another with --name.")
    return body


def _files(objects: Objects) -> dict[str, list[str]]:
    """List each dated folder's files, the oldest folder first. Nothing else there is ours."""
    files: dict[str, list[str]] = defaultdict(list)
    for path in sorted(objects.names()):
        name, _, file = path.partition("/")
        if _NAME.fullmatch(name) and file:
            files[name].append(file)
    return dict(files)


def _in_parts(dumps: Iterable[Dump]) -> Iterator[list[Dump]]:
    part, size = list[Dump](), 0
    for dump in dumps:
        part.append(dump)
        size += dump.size
        if size >= _PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part
