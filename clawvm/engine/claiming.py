"""Passing a guest's session to the user who has logged in. Repeating a claim finishes it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.errors import AccessDeniedError, InvalidInputError
from clawvm.core.events import Claimed, CopiesErased, Remembering, Withdrawn
from clawvm.core.table import PageTable
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.erasure.borrowed import erase_copies
from clawvm.engine.erasure.facts import erase_facts
from clawvm.engine.erasure.messages import erase_reads_of
from clawvm.engine.session import SessionOps, as_owner
from clawvm.store import checkpoints
from clawvm.store.commit import OWNER
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_extending
from clawvm.store.keys import Scope
from clawvm.store.replication import confirm_scope
from clawvm.store.transact import table_or_stub, transact
from clawvm.turn import refs
from clawvm.turn.pages import Pages


def claim_session(
    context: Context, session: str, user: str, guest: str | None, remember: bool | str = False
) -> Op[bool]:
    """Make a session and its subagents' a user's. False if they were that user's already."""
    scope = context.scope("session", checks.name("The session id", session))
    user, guest = checks.name("user", user), None if guest is None else checks.name("guest", guest)
    if user == guest:
        raise InvalidInputError("user and guest are the same.")
    # The parent goes first, as it decides between two who claim at once.
    moved = yield from _claim(context, scope, user, guest, checks.group(remember, user))
    parent = (yield from table_or_stub(context.log, scope)).transcript
    if parent.opened and not parent.claimed:
        return False
    found = bool(parent.opened)
    # A graph whose agents are all subgraphs has no session under the thread's own id.
    for other in sorted((yield from sessions_extending(context.log, scope))):
        opened = (yield from table_or_stub(context.log, other)).transcript.opened
        if opened and opened.parent == session and opened.user in (guest, user):
            moved |= yield from _claim(context, other, user, guest, None)
            found = True
    if not found:
        raise _no_session(scope)
    return moved


def _claim(
    context: Context, scope: Scope, user: str, guest: str | None, group: str | None
) -> Op[bool]:
    """Claim one session. False if there is none, or it is the user's."""
    while True:
        table = yield from table_or_stub(context.log, scope)
        if not _is_claimable(scope, table, user, guest):
            yield from confirm_scope(context.log, scope)
            return False
        if group is not None and table.transcript.remember not in (None, group):
            raise InvalidInputError(
                f"Session {scope.id!r} was opened with "
                f"remember={table.transcript.remember or True!r}, which it keeps."
            )
        owner = yield from as_owner(context, scope.id)
        if owner and owner.settings.user == guest:
            with suppress(AccessDeniedError):  # Someone else was first. The next look says who.
                if (yield from _hand_over(owner, user, group)):
                    return True


def _is_claimable(scope: Scope, table: PageTable, user: str, guest: str | None) -> bool:
    transcript = table.transcript
    if not transcript.opened or transcript.opened.user == user:
        return False
    if transcript.withdrawn and not transcript.withdrawn.until_used:
        raise _no_session(scope)
    if transcript.claimed:
        raise AccessDeniedError(f"Session {scope.id!r} has been claimed by another user.")
    if transcript.opened.user != guest:
        whose = "has a user. To claim it, name that user as the guest" if guest is None else ""
        raise AccessDeniedError(f"Session {scope.id!r} {whose or 'belongs to no such guest'}.")
    return True


def _hand_over(owner: SessionOps, user: str, group: str | None) -> Op[bool]:
    """Commit the claim, after the guest's staged writes. False if it must be tried again."""
    context, guest = owner.context, owner.settings.user
    remembered = yield from _leave_circle(owner)

    def decision(pages: Pages) -> bool:
        draft, stored = pages.draft, pages.stored
        if not stored.opened or not _is_claimable(owner.scope, draft.table, user, guest):
            return False
        if stored.remember is not None and not (remembered and stored.withdrawn):
            return False  # The guest has used it since, so others may have read it again.
        if stored.borrows_from:
            # Erasing the guest's other sessions would no longer reach these copies.
            erase_reads_of(pages, stored.borrows_from, ())
            draft.delete_prefixes += map(refs.copied_from, stored.borrows_from)
            pages.changes.emit(CopiesErased())
        pages.changes.emit_exclusive(Claimed(user=user))
        if group is not None and stored.remember is None:
            pages.changes.emit(Remembering(group=group))
        draft.writes |= {OWNER, guards.ERASURE}
        return True

    claimed = yield from owner.at_boundary(decision)
    if claimed and remembered and guest:  # A worker may have indexed it meanwhile.
        yield from checkpoints.drop_remembered(context.log, context.namespace, guest)
    return claimed


def _leave_circle(owner: SessionOps) -> Op[bool]:
    """Erase what the guest keeps of a remembering session, which the user's erasure would miss."""
    context, guest, scope = owner.context, owner.settings.user, owner.scope

    def withdraw(drafts: Sequence[Draft]) -> bool:
        draft, transcript = drafts[0], drafts[0].table.transcript
        owner.settings.require_owner(transcript)
        if transcript.remember is not None and not transcript.withdrawn:
            draft.reads.add(guards.TRANSCRIPT)
            draft.events.append(Withdrawn(until_used=True))
        return transcript.remember is not None

    if guest is None or not (yield from transact(context.log, [scope], withdraw)).value:
        return False
    yield from checkpoints.drop_remembered(context.log, context.namespace, guest)
    yield from erase_copies(context, guest, [scope.id])
    yield from erase_facts(context, guest, scope.id)
    return True


def _no_session(scope: Scope) -> InvalidInputError:
    problem = f"There is no session {scope.id!r} in namespace {scope.namespace!r}."
    return InvalidInputError(problem, code="NOT_FOUND")
