"""Taking erased text out of the sessions that may hold a copy of it, archived or not."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from clawvm.core.errors import DAMAGE, AccessDeniedError, StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.engine.archiving import visit
from clawvm.engine.context import Context
from clawvm.engine.session import SessionOps, as_owner
from clawvm.store.effects import Op
from clawvm.store.erase import purge
from clawvm.store.keys import Scope
from clawvm.store.transact import table_or_stub


def in_each_holder(
    context: Context,
    sessions: Iterable[Scope],
    may_hold: Callable[[PageTable], bool],
    erase: Callable[[SessionOps], Op[None]],
) -> Op[None]:
    """Run `erase` on each session, unless its stub shows that it holds nothing.

    A damaged session does not keep the others from being cleaned. Its error is raised at the end.
    """
    damage = None
    for scope in sessions:
        try:
            is_needed = yield from visit(context.log, scope, may_hold)
            if is_needed and (owner := (yield from as_owner(context, scope.id))):
                with suppress(AccessDeniedError):  # It was erased, and its id is another's now.
                    yield from erase(owner)
        except StoreUnavailableError as error:
            if error.code not in DAMAGE:
                raise
            # Two damaged sessions that hold each other's text could otherwise never be erased.
            withdrawn = (yield from table_or_stub(context.log, scope)).transcript.withdrawn
            if not withdrawn or withdrawn.until_used:
                damage = error
    if damage:
        yield from purge(context.log, context.namespace)
        advice = "The other sessions are clean. Mend or erase that one, and repeat this erasure."
        raise type(damage)(f"{damage} {advice}", code=damage.code)
