"""Erasing what a user's other sessions have copied from a session. See `engine/borrowing.py`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import CopiesErased, Withdrawn
from clawvm.core.table import PageTable
from clawvm.core.transcript import Transcript
from clawvm.engine.context import Context
from clawvm.engine.erasure.facts import erase_facts
from clawvm.engine.erasure.holders import in_each_holder
from clawvm.engine.erasure.marking import erase_leaving_marker
from clawvm.engine.erasure.messages import erase_reads_of, made_from_any, mark_expired
from clawvm.engine.session import SessionOps
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.store.transact import transact
from clawvm.turn import refs
from clawvm.turn.pages import Pages


def erase_with_copies(
    context: Context,
    session: Scope,
    only_if: Callable[[PageTable], bool] | None = None,
    *,
    unless_used: bool = False,
) -> Op[bool]:
    """Erase a session, and return whether there was one. `only_if` holds when it is deleted.

    It is withdrawn first and deleted last, so that a second try still knows whose it was.
    """

    def withdraw(drafts: Sequence[Draft]) -> str | None:
        draft, transcript = drafts[0], drafts[0].table.transcript
        if not transcript.opened or transcript.remember is None:
            return None
        if only_if and not only_if(draft.table):
            return None
        draft.acknowledges = True
        if not transcript.withdrawn or (transcript.withdrawn.until_used and not unless_used):
            draft.reads.add(guards.TRANSCRIPT)
            draft.events.append(Withdrawn(until_used=unless_used))
        return transcript.opened.user

    def is_still_withdrawn(table: PageTable) -> bool:
        return table.transcript.withdrawn is not None and (not only_if or only_if(table))

    if user := (yield from transact(context.log, [session], withdraw, on_stubs=True)).value:
        yield from erase_copies(context, user, [session.id], expired=unless_used)
        yield from erase_facts(context, user, session.id, expired=unless_used)
    check = is_still_withdrawn if user and unless_used else only_if
    return (yield from erase_leaving_marker(context.log, session, check))


def erase_copies_of_erased(context: Context, session: str, source: Transcript) -> Op[None]:
    """Erase the copies of all of a session's erased messages, which finishes any earlier try."""
    return erase_copies_of(context, session, source, source.erased)


def erase_copies_of(
    context: Context,
    session: str,
    source: Transcript,
    numbers: Collection[int],
    *,
    expired: bool = False,
) -> Op[None]:
    """Erase what other sessions have copied, and workers have drawn, from these erased messages."""
    if source.opened and source.opened.user and source.remember is not None and numbers:
        yield from erase_copies(context, source.opened.user, [session], numbers, expired=expired)
        yield from erase_facts(context, source.opened.user, session, numbers, expired=expired)


def erase_copies(
    context: Context,
    user: str,
    sources: Collection[str],
    numbers: Collection[int] = (),
    *,
    expired: bool = False,
) -> Op[None]:
    """Erase from a user's sessions the copies of these messages of others, by default of all."""

    def erase_in(owner: SessionOps) -> Op[None]:
        if owner.settings.user == user:
            others = [source for source in sources if source != owner.scope.id]
            yield from owner.decide(partial(_erase, others, numbers, expired))

    sessions = yield from sessions_of(context.log, context.namespace, user)
    holders = [scope for scope in sessions if any(source != scope.id for source in sources)]
    yield from in_each_holder(context, holders, partial(_may_hold, sources), erase_in)


def _may_hold(sources: Collection[str], stub: PageTable) -> bool:
    reads = stub.archived and stub.archived.reads
    return bool(reads or stub.transcript.borrows_from.intersection(sources))


def _erase(sources: Collection[str], numbers: Collection[int], expired: bool, pages: Pages) -> None:
    draft = pages.draft
    draft.acknowledges = True
    erase_reads_of(pages, sources, numbers)
    if expired:
        mark_expired(draft)
    if borrowed := pages.stored.borrows_from.intersection(sources):
        wanted = made_from_any(numbers) or [""]
        draft.delete_prefixes += (refs.copied_from(s) + each for s in borrowed for each in wanted)
        # It reads no guard: whatever lands before it is deleted too, and a busy session cannot
        # keep it out.
        draft.writes |= {guards.TRANSCRIPT, guards.ERASURE}
        pages.changes.emit(CopiesErased())
