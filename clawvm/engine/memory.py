"""A memory's operations: reading a scope's pages and committing writes to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from clawvm.core import guards
from clawvm.core.draft import Draft, Once
from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.core.errors import ConflictError, StoreUnavailableError, WriteRejectedError
from clawvm.core.events import Commit, Rejection, WriteRejected
from clawvm.core.memory import Revision
from clawvm.core.pages import ScopeKind
from clawvm.core.texts import fingerprint
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.meaning.settings import EMBEDDING_TASK
from clawvm.memory.contents import Contents
from clawvm.memory.page import Page, Receipt, all_versions, current_pages
from clawvm.memory.reverting import earlier_version
from clawvm.memory.sources import check_sources
from clawvm.memory.writeback import Writeback
from clawvm.memory.writes import Write, check_schema, rejection, run_validators, to_record
from clawvm.store import outbox
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.store.locks import leave_loop
from clawvm.store.transact import Outcome, transact
from clawvm.turn.pages import Pages
from clawvm.turn.settings import Settings

T = TypeVar("T")
_FEW_WRITES = 100
Visible = dict[ScopeKind, Draft]


class MemoryOps:
    """The operations on one scope's memory. With `settings`, as that session reaches it."""

    def __init__(self, context: Context, scope: Scope, settings: Settings | None = None) -> None:
        self.context, self.scope, self.settings = context, scope, settings
        self.user = settings.user if settings else scope.id if scope.kind == "user" else None
        self.session = settings.session if settings else None

    def get(self, page: str) -> Op[Page | None]:
        """Read a page's current version."""
        ids = [checks.name("The page id", page)]
        found = yield from self._read(lambda contents: current_pages(contents, ids))
        return found[0] if found else None

    def current(self) -> Op[list[Page]]:
        """Read the current version of every page."""
        return self._read(lambda contents: current_pages(contents, sorted(contents.table.rows)))

    def history(self, page: str) -> Op[list[Page]]:
        """Read every version of a page, oldest first."""
        page = checks.name("The page id", page)
        return self._read(lambda contents: all_versions(contents, page))

    def commit_of(self, revision: Revision) -> Op[Commit | None]:
        """Read the commit that wrote a version. None if the scope has been erased since."""
        log = self.context.log
        commits = yield from log.between(
            (yield from log.keys(self.scope)), revision.seq, revision.seq
        )
        return commits[0] if commits else None

    def validate(self, writes: Sequence[Write]) -> Op[WriteRejectedError | None]:
        """Run the checks that need no stored state, and return the first failure."""
        if len(writes) > _FEW_WRITES or weigh([each.content for each in writes]) > LARGE_BYTES:
            yield from leave_loop()
        try:
            check_schema(writes)
            if validators := tuple(self.context.validators):
                yield Blocking(lambda: run_validators(writes, validators))
        except WriteRejectedError as error:
            return error
        return None

    def commit(self, writes: Sequence[Write], key: str | None = None) -> Op[Receipt]:
        """Commit all the writes or none. An empty receipt means that there was nothing to write."""
        return self._commit(writes, key)

    def revert(
        self, page: str, to: int, version: int | None = None, key: str | None = None
    ) -> Op[Receipt]:
        """Write version `to` of a page again, as a new version. An archived page comes back.

        With `version`, it is a conflict unless that is the last version in the page's history.
        """
        to = checks.whole_number("The version to revert to", to)
        blank = Write(
            op="replace",
            page=checks.name("The page id", page),
            version=version,
            scope=self.scope.kind,
            user=self.user,
            session=self.session,
        )
        write = yield from self._read(lambda contents: earlier_version(contents, blank, to))
        return (yield from self._commit([write], key, reverts_to=to))

    def _commit(self, writes: Sequence[Write], key: str | None, reverts_to: int = 0) -> Op[Receipt]:
        if not writes:
            return Receipt(0, {})
        invalid = yield from self.validate(writes)
        once = None if key is None or invalid else once_for(f"write {key}", writes)
        cites = any(write.sources for write in writes)
        # A model's rejected write is journalled in its session, and leaves no trace elsewhere.
        journals = writes[0].by != "model"

        def decision(draft: Draft, visible: Visible) -> WriteRejectedError | None:
            if self.scope.kind == "session" and (pages := self.pages(visible)):
                pages.changes.open()
            try:
                if invalid:
                    raise invalid
                if writes[0].by == "model" and (pages := self.pages(visible)):
                    _require_seen(pages, writes)
                if cites:
                    check_sources(writes, visible)
                count, quota = self.context.counter, self.context.pin_quota
                writeback = Writeback(draft, count, quota, may_pin=self.context.may_pin)
                if reverts_to:
                    writeback.revert(writes[0], reverts_to)
                else:
                    writeback.apply(writes)
            except WriteRejectedError as error:
                if not journals:
                    raise
                journal(draft, rejection_of(error, writes), report=self.scope.kind == "session")
                draft.once = once and once._replace(claims=False)
                return error
            draft.once, draft.acknowledges = once, True
            return None

        try:
            outcome = yield from self.decide(decision, cites=cites)
        except StoreUnavailableError:
            if invalid:
                raise invalid from None
            raise
        if outcome.value and not (outcome.written and outcome.written.repeat):
            raise outcome.value
        if not outcome.written:
            return Receipt(0, {})
        if self.context.embedder and self.scope.kind != "session":
            # Only sessions enter the outbox. Failing this, the next that sees the scope does it.
            with suppress(StoreUnavailableError):
                yield from outbox.schedule(self.context.log, self.scope, [EMBEDDING_TASK])
        seq, table = outcome.written.seq, outcome.table
        if table.seq < seq:
            table = (yield from self.decide(lambda *_: None)).table
        return Receipt(seq, table.memory.versions_at(seq, [write.page for write in writes]))

    def decide(
        self, decision: Callable[[Draft, Visible], T], *, cites: bool = False
    ) -> Op[Outcome[T]]:
        """Run a decision on this scope, with the others that its writer sees."""
        scopes, settings = [self.scope], self.settings
        if settings:
            scopes += [scope for scope in scopes_of(self.context, settings) if scope != self.scope]
        elif cites and self.scope.kind == "user":
            scopes.append(self.context.scope("shared"))

        def decide(drafts: Sequence[Draft]) -> T:
            visible = {scope.kind: draft for scope, draft in zip(scopes, drafts, strict=True)}
            if settings:
                settings.require_owner(visible["session"].table.transcript)
            return decision(drafts[0], visible)

        return transact(self.context.log, scopes, decide)

    def pages(self, visible: Visible) -> Pages | None:
        """Return the writing session's view, or None if no session is writing."""
        settings = self.settings
        return Pages([visible[kind] for kind in settings.scopes], settings) if settings else None

    def _read(self, read: Callable[[Contents], T]) -> Op[T]:
        return (yield from self.decide(lambda draft, _: read(Contents(draft)))).value


def _require_seen(pages: Pages, writes: Sequence[Write]) -> None:
    for index, write in enumerate(writes):
        if not pages.sees(write.scope, write.page):
            raise rejection(index, write, "SCOPE_DENIED", "the page is for other sessions")


def scopes_of(context: Context, settings: Settings) -> list[Scope]:
    """List the scopes that a session sees, nearest first."""
    ids = {"session": settings.session, "user": settings.user}
    return [context.scope(kind, ids.get(kind)) for kind in settings.scopes]


def once_for(key: str, writes: Sequence[Write]) -> Once:
    """Make the idempotency record that ties a key to these writes."""
    return Once(key, fingerprint(list(map(to_record, writes))))


def rejection_of(error: WriteRejectedError, writes: Sequence[Write]) -> Rejection:
    """Describe a refused write for the log, without its text."""
    write = writes[index := error.index or 0]
    conflict = error if isinstance(error, ConflictError) else None
    # The version is the caller's, and the log cannot hold an integer of any size.
    named = write.version if conflict and abs(write.version or 0) < 2**53 else None
    return Rejection(
        code=error.code,
        scope=write.scope,
        page=write.page,
        op=write.op,
        index=index,
        by=write.by,
        session=write.session,
        expected_version=named,
        found_version=conflict.version if conflict else None,
    )


def journal(draft: Draft, rejection: Rejection, *, report: bool) -> None:
    """Record a refused write. With `report`, the session's next turn tells the caller of it."""
    if draft.current:
        # The refusal was right when it was made, so busy writers need not delay its record.
        draft.reads &= {guards.TRANSCRIPT}
    draft.events.append(WriteRejected(rejection=rejection, report=report))
    draft.writes.add(guards.MEMORY)
