"""The expiry of memory pages, and of the versions that later ones have replaced."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from clawvm.core import expiry
from clawvm.core.draft import Draft
from clawvm.core.memory import MemoryTable
from clawvm.core.table import PageTable
from clawvm.engine.context import Context
from clawvm.engine.erasure.traces import erase_expired_from_sessions
from clawvm.engine.listing import table_of
from clawvm.engine.retention.base import Expiry, Survey
from clawvm.memory.erasure import erase_versions
from clawvm.store.ages import Kind
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.store.transact import transact

_PER_COMMIT = 500


class PageExpiry(Expiry):
    kind: ClassVar[Kind] = "pages"

    def __init__(self, context: Context, cutoff: float) -> None:
        self._context, self._log, self.cutoff = context, context.log, cutoff

    def survey(self, scope: Scope, table: PageTable) -> Op[Survey]:
        if stub := table.archived:
            if stub.oldest_page is None or stub.oldest_page > self.cutoff:
                return Survey([], stub.oldest_page)
            table = yield Blocking((yield from dump_whole(self._log, scope)).table)
        # In a decision of its own, as other operations change a cached table.
        elif table.memory.rows:
            return (
                yield from transact(self._log, [scope], lambda ds: self._survey(ds[0].table.memory))
            ).value
        return self._survey(table.memory)

    def erase(self, scope: Scope, ids: list[str]) -> Op[list[str]]:
        erased: list[str] = []
        for start in range(0, len(ids), _PER_COMMIT):
            decision = partial(self._erase, ids[start : start + _PER_COMMIT])
            erased += (yield from transact(self._log, [scope], decision)).value
        return erased

    def erase_copies(self, scope: Scope, ids: list[str]) -> Op[None]:
        rows = (yield from table_of(self._log, scope)).memory.rows
        through = {page: n for page in ids if page in rows and (n := rows[page].erased_through)}
        if through:
            yield from erase_expired_from_sessions(self._context, scope, through)

    def _survey(self, memory: MemoryTable) -> Survey:
        through = {page: n for page in sorted(memory.rows) if (n := self._through(memory, page))}
        times = (at for page in memory.rows for _, at in expiry.expiring_versions(memory, page))
        return Survey(
            list(through),
            min((at for at in times if at > self.cutoff), default=None),
            {page for page, version in through.items() if version < memory.rows[page].version},
        )

    def _erase(self, ids: list[str], drafts: Sequence[Draft]) -> list[str]:
        draft, memory = drafts[0], drafts[0].table.memory
        through = {
            page: n for page in ids if page in memory.rows and (n := self._through(memory, page))
        }
        for page, version in through.items():
            erase_versions(draft, page, version, expired=True)
        draft.acknowledges = True
        return list(through)

    def _through(self, memory: MemoryTable, page: str) -> int:
        """Return the last of a page's versions that have expired, or 0."""
        versions = expiry.expiring_versions(memory, page)
        return max((version for version, at in versions if at <= self.cutoff), default=0)
