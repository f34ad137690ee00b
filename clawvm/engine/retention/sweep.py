"""Applies a tenant's retention, or says what it would erase."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.pages import ScopeKind
from clawvm.engine.archiving import visit
from clawvm.engine.context import Context
from clawvm.engine.meaning.settings import EMBEDDING_TASK
from clawvm.engine.retention.base import Expiry, spares_other_scopes
from clawvm.engine.retention.idle import erase_idle_sessions
from clawvm.engine.retention.messages import MessageExpiry
from clawvm.engine.retention.pages import PageExpiry
from clawvm.store import ages, outbox
from clawvm.store.effects import Op
from clawvm.store.erase import purge
from clawvm.store.keys import Scope
from clawvm.store.tenants import TenantSettings
from clawvm.store.transact import table_or_stub


class Retention(NamedTuple):
    """How many seconds each kind of thing is kept. None is for ever."""

    sessions: int | None = None
    messages: int | None = None
    pages: int | None = None

    @classmethod
    def of(cls, settings: TenantSettings, default: int | None = None) -> Retention:
        """Read a tenant's settings. `default` is for sessions, if the tenant says nothing."""
        idle = settings.session_retention or default
        sessions = idle if isinstance(idle, int) else None
        return cls(sessions, settings.message_retention, settings.page_retention)


@dataclass(frozen=True, slots=True)
class Expired:
    """The messages or the pages that go from one scope."""

    scope: ScopeKind
    id: str
    whole: list[str]
    in_part: list[str]
    """Pages that lose only old versions, or messages that keep a harness's rules."""


@dataclass(frozen=True, slots=True)
class Failed:
    """A scope that the next sweep will try again."""

    scope: ScopeKind
    id: str
    code: str
    detail: str


@dataclass(slots=True)
class Report:
    """What a sweep erased, or would erase. It holds ids, and no text."""

    dry_run: bool
    sessions: list[str] = field(default_factory=list)
    messages: list[Expired] = field(default_factory=list)
    pages: list[Expired] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        def count(found: list[Expired]) -> int:
            return sum(len(each.whole) + len(each.in_part) for each in found)

        return {
            "sessions": len(self.sessions),
            "messages": count(self.messages),
            "pages": count(self.pages),
            "failed": len(self.failed),
        }


def apply_retention(context: Context, retention: Retention, *, dry_run: bool = False) -> Op[Report]:
    """Erase what has expired in a namespace. Many can run it at once, and any can be killed."""
    report, now = Report(dry_run), time.time()
    if retention.sessions:
        swept = yield from erase_idle_sessions(context, retention.sessions, dry_run=dry_run)
        report.sessions = swept.erased
        full = "Redis is too full to take its staged writes."
        report.failed += (Failed("session", name, "STORE_FULL", full) for name in swept.kept)
        report.failed += (Failed("session", n, e.code, str(e)) for n, e in swept.failed.items())
    changed = False
    for kind, seconds, found in (
        (MessageExpiry, retention.messages, report.messages),
        (PageExpiry, retention.pages, report.pages),
    ):
        sweep = _Sweep(context, kind(context, now - (seconds or math.inf)), report, found)
        yield from sweep.finish_earlier()
        if seconds:
            yield from sweep.run()
        found.sort(key=lambda each: (each.scope, each.id))
        changed |= sweep.changed
    if changed:
        yield from purge(context.log, context.namespace)
    return report


def drop_unused_listings(context: Context, retention: Retention) -> Op[None]:
    """Free the memory that only a retention which is now off had needed."""
    for kind, seconds in ((MessageExpiry, retention.messages), (PageExpiry, retention.pages)):
        if not seconds:
            yield from ages.drop(context.log, context.namespace, kind.kind)


class _Sweep:
    """One pass over a namespace's messages, or over its pages."""

    def __init__(
        self, context: Context, expiry: Expiry, report: Report, found: list[Expired]
    ) -> None:
        self._context, self._log, self._expiry = context, context.log, expiry
        self._report, self._found = report, found
        self._unfinished = ages.Unfinished(context.log, context.namespace, expiry.kind)
        self.changed = False

    def finish_earlier(self) -> Op[None]:
        """Erase the copies that a sweep which was cut off has left."""
        if not self._report.dry_run:
            for scope, ids in (yield from self._unfinished.read()).items():
                try:
                    yield from self._finish(scope, ids)
                except StoreUnavailableError as error:
                    self._fail(scope, error)

    def run(self) -> Op[None]:
        going = set(self._report.sessions)
        for partition in (yield from self._log.partitions()):
            listing = ages.Ages(self._log, partition, self._context.namespace, self._expiry.kind)
            due, oldest = (yield from listing.due(self._expiry.cutoff)), dict[Scope, float]()
            for scope in due.oldest:
                if scope.kind != "session" or scope.id not in going:
                    try:
                        oldest[scope] = yield from self._visit(scope, due)
                    except StoreUnavailableError as error:
                        self._fail(scope, error)
            if not self._report.dry_run:
                yield from listing.record(oldest, due.gone)

    def _visit(self, scope: Scope, due: ages.Due) -> Op[float]:
        """Erase what has expired in a scope, and return its new time in the listing.

        A session's time is after its last use only if it held nothing that can expire. It then
        need not be opened until it is used again.
        """
        is_session, used = scope.kind == "session", due.listed[scope]
        if is_session and (due.oldest[scope] or 0) > used:
            return due.now
        if not is_session and self._expiry.kind == "messages":
            return math.inf
        survey = yield from self._expiry.survey(scope, (yield from table_or_stub(self._log, scope)))
        ids = survey.expired
        if ids and not self._report.dry_run:
            ids = yield from self._erase(scope, ids)
        if ids:
            whole = [each for each in ids if each not in survey.in_part]
            in_part = [each for each in ids if each in survey.in_part]
            self._found.append(Expired(scope.kind, scope.id, whole, in_part))
        if ids != survey.expired:
            return 0  # It changed meanwhile.
        if survey.oldest is None:
            return due.now
        return min(survey.oldest, used) if is_session else survey.oldest

    def _erase(self, scope: Scope, ids: list[str]) -> Op[list[str]]:
        yield from visit(self._log, scope, lambda _: True)
        yield from self._unfinished.add(scope, ids)
        erased = yield from self._expiry.erase(scope, ids)
        yield from self._finish(scope, ids)
        return erased

    def _finish(self, scope: Scope, ids: list[str]) -> Op[None]:
        self.changed = True
        yield from visit(self._log, scope, lambda _: True)
        yield from self._expiry.erase_copies(scope, ids)
        yield from self._unfinished.remove(scope, ids)
        if self._context.embedder:
            # What stays may have lost its vectors. Failing this, the next write brings them back.
            with suppress(StoreUnavailableError):
                yield from outbox.schedule(self._log, scope, [EMBEDDING_TASK])

    def _fail(self, scope: Scope, error: StoreUnavailableError) -> None:
        if not spares_other_scopes(error):
            raise error
        self._report.failed.append(Failed(scope.kind, scope.id, error.code, str(error)))
