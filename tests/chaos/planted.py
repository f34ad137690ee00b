"""Bugs to plant in the agents' copy of the library, each of which the checker must catch.

`make test-checker` plants them. A bug shows only when a fault or a race meets it, so each gets up
to six rounds.
"""

import itertools

from clawvm import ClawVM, StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.engine import memory, session
from clawvm.engine.erasure import borrowed
from clawvm.engine.memory import MemoryOps
from clawvm.memory.page import Receipt
from clawvm.memory.writeback import Writeback


def swallowed_error(_):
    commit = MemoryOps.commit

    def hopeful(self, writes, key=None):
        try:
            return (yield from commit(self, writes, key))
        except StoreUnavailableError:
            return Receipt(0, {})

    MemoryOps.commit = hopeful


def ignored_key(_):
    memory.once_for = lambda *_: None


def cut_transaction(_):
    commit, calls = MemoryOps.commit, itertools.count()
    MemoryOps.commit = lambda self, writes, key=None: commit(
        self, writes if next(calls) % 3 else writes[:1], key
    )


def unchecked_version(_):
    Writeback._check = lambda *_: None


def drifting_table(agent):
    """One replica folds the log in its own way, which shows in nothing that it returns."""
    apply = PageTable.apply
    if agent == "a":
        PageTable.apply = lambda self, commit: apply(self, commit._replace(at=commit.at + 1))


def doubled_budget(_):
    session = ClawVM.session
    ClawVM.session = lambda self, name, budget, **options: session(
        self, name, budget=2 * budget, **options
    )


def unseen_user(_):
    """A turn reads its user's memory under another name, and so misses the rules there."""
    scopes_of = session.scopes_of
    session.scopes_of = lambda *arguments: [
        scope._replace(id="nobody") if scope.kind == "user" else scope
        for scope in scopes_of(*arguments)
    ]


def ignored_replicas(_):
    init = ClawVM.__init__
    ClawVM.__init__ = lambda self, url, *arguments, **options: init(
        self, url.partition("?")[0], *arguments, **options
    )


def kept_copies(_):
    borrowed._erase = lambda *_, **__: None


BUGS = {
    bug.__name__: bug
    for bug in (
        swallowed_error,
        ignored_key,
        cut_transaction,
        unchecked_version,
        drifting_table,
        doubled_budget,
        unseen_user,
        ignored_replicas,
        kept_copies,
    )
}
