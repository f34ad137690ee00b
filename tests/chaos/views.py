"""What one client holds to be true once the run is over."""

import hashlib

from clawvm import InvalidInputError
from clawvm.store import snapshots
from clawvm.store.keys import Scope
from clawvm.store.transact import transact

from .workload import NAMESPACE, SCOPES, SESSIONS, memory_of, session_of


def view_of(vm):
    scopes = [Scope(NAMESPACE, "shared"), *(Scope(NAMESPACE, "user", each) for each in SCOPES[1:])]
    scopes += [Scope(NAMESPACE, "session", each) for each in SESSIONS]
    return {
        "tables": {scope.path: _table_digest(vm, scope) for scope in scopes},
        "pages": {s: {page.id: page.content for page in memory_of(vm, s).list()} for s in SCOPES},
        "counters": {
            s: [page.content for page in memory_of(vm, s).history("counter")] for s in SCOPES
        },
        "histories": {name: session_of(vm, name).history() for name in SESSIONS},
    }


def requests_of(vm, turns):
    """These turns of each session, rebuilt from the log. None for one that it does not hold."""
    return {name: {n: _request(session_of(vm, name), n) for n in turns[name]} for name in turns}


def _request(session, turn):
    try:
        return session.prompt_at(turn).request
    except InvalidInputError:
        return None


def _table_digest(vm, scope):
    table = vm.engine.run(transact(vm.engine.log, [scope], lambda _: None)).table
    return hashlib.sha256(snapshots.dump(table)).hexdigest()
