"""The expiry of a session's messages."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

from clawvm.core import events, expiry
from clawvm.core.errors import AccessDeniedError
from clawvm.core.events import Commit
from clawvm.core.pages import message_id, message_number
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text, tombstone
from clawvm.engine.context import Context
from clawvm.engine.erasure.borrowed import erase_copies_of
from clawvm.engine.erasure.messages import erase_messages, mark_expired
from clawvm.engine.listing import table_of
from clawvm.engine.retention.base import Expiry, Survey
from clawvm.engine.session import as_owner
from clawvm.store.ages import Kind
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.turn import refs
from clawvm.turn.pages import Pages

# Redis serves nobody else during a commit.
_PER_COMMIT = 500


class MessageExpiry(Expiry):
    kind: ClassVar[Kind] = "messages"

    def __init__(self, context: Context, cutoff: float) -> None:
        self._context, self._log, self.cutoff = context, context.log, cutoff
        self._surveyed = PageTable()
        """The session as the latest survey saw it."""

    def survey(self, scope: Scope, table: PageTable) -> Op[Survey]:
        stub = table.archived
        oldest = stub.oldest_message if stub else expiry.oldest_message(table.transcript)
        if oldest is None or oldest > self.cutoff:
            return Survey([], oldest)
        dump = (yield from dump_whole(self._log, scope)) if stub else None
        commits = (
            [events.decode(*e) for e in dump.entries] if dump else (yield from self._read(scope))
        )
        if commits and any(isinstance(event, events.Archived) for event in commits[0].events):
            return Survey([], oldest)  # It has just left, and the next sweep will find it there.
        whole, timeline = yield Blocking(partial(_folded, commits))
        edited = sorted({page for edit in timeline.edits for side in edit for page in side})
        names = [refs.fingerprint(page) for page in edited]
        if dump:
            stored = list(map(dump.texts.get, names))
        else:
            (stored,) = yield from self._log.raw_texts([(scope, names)])
        known = {n: tombstone(decode_text(t)) for n, t in zip(edited, stored, strict=True) if t}
        since = yield Blocking(partial(timeline.first_stored, lambda page: known.get(page, page)))
        if ask := whole.transcript.ask:
            since[ask] = max(since[ask], whole.used_at)  # The agent may still be working on it.
        ages = {page: since[page] for page in expiry.expiring_messages(whole.transcript)}
        self._surveyed = whole
        return Survey(
            [message_id(page) for page, at in ages.items() if at <= self.cutoff],
            min((at for at in ages.values() if at > self.cutoff), default=None),
            set(map(message_id, expiry.instructions(whole.transcript))),
        )

    def erase(self, scope: Scope, ids: list[str]) -> Op[list[str]]:
        numbers, erased = _numbers(ids), list[int]()
        if owner := (yield from as_owner(self._context, scope.id)):
            with suppress(AccessDeniedError):  # It was erased meanwhile, and its id is another's.
                for start in range(0, len(numbers), _PER_COMMIT):
                    batch = numbers[start : start + _PER_COMMIT]
                    erased += yield from owner.decide(partial(self._erase, batch))
        return list(map(message_id, erased))

    def erase_copies(self, scope: Scope, ids: list[str]) -> Op[None]:
        source = (yield from table_of(self._log, scope)).transcript
        erased = (source.erased | source.erased_in_part).intersection(_numbers(ids))
        yield from erase_copies_of(self._context, scope.id, source, erased, expired=True)

    def _erase(self, numbers: list[int], pages: Pages) -> list[int]:
        stored = pages.stored
        if stored.times[:1] != self._surveyed.transcript.times[:1]:
            return []  # It was erased meanwhile, and a new session has its id.
        expired = set(numbers).intersection(expiry.expiring_messages(stored))
        if pages.draft.table.used_at > self.cutoff:
            expired.discard(stored.ask)
        if expired:
            pages.draft.acknowledges = True
            erase_messages(
                pages, expired, sorted(expired.intersection(expiry.instructions(stored)))
            )
            mark_expired(pages.draft)
        return sorted(expired)

    def _read(self, scope: Scope) -> Op[list[Commit]]:
        keys, commits = (yield from self._log.keys(scope)), list[Commit]()
        cursor = 0, ""
        while more := (yield from self._log.after(keys, cursor)):
            commits += more
            cursor = more[-1].seq, more[-1].id
        return commits


def _folded(commits: Sequence[Commit]) -> tuple[PageTable, expiry.Timeline]:
    table = PageTable()
    for commit in commits:
        table.apply(commit)
    return table, expiry.Timeline(commits)


def _numbers(ids: list[str]) -> list[int]:
    return sorted(filter(None, map(message_number, ids)))
