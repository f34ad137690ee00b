"""One lock for each scope, and the set of them that an operation holds.

A step is an operation's run from one yield to the next. It holds the locks of the scopes in the
operation's latest transaction, so it sees them change only while it waits. Locks are taken in one
order: session, user, shared. No lock is held during I/O, and an event loop never waits for one.

A decision in a thread may take long, so it only borrows the user's and the shared scope. Others
can lock a borrowed scope. They get other caches, and they change a copy of its table.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from clawvm.core.draft import Caches, Draft
from clawvm.core.effort import LongWorkError, restartable_on_loop
from clawvm.core.errors import ClawVMError
from clawvm.store.effects import Op, Pause

if TYPE_CHECKING:
    from clawvm.store.replica import Replica

T = TypeVar("T")

_ORDER = {"session": 0, "user": 1, "shared": 2}
_MOST_SPARES = 5
# Waiting out a short decision is cheaper than filling other caches.
_SHORT_DECISION_SECONDS = 0.02

END_STEP = Pause(0)


class OvertakenError(Exception):
    """A scope changed while a decision had borrowed it, so the commit cannot vouch for it."""


@dataclass(eq=False, slots=True)
class _Loan:
    caches: Caches
    began: float
    running: threading.Lock


class ScopeLock:
    __slots__ = ("loans", "mutex", "spares")

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.loans: list[_Loan] = []
        """The decisions that are reading the scope without the mutex."""
        self.spares: list[Caches] = []
        """Every set of caches that it has needed at once, the oldest first."""


class Hold:
    """The locks of one operation, and where its steps run."""

    __slots__ = ("_locked", "_wanted", "has_loop", "on_loop")

    def __init__(self, *, has_loop: bool) -> None:
        self.has_loop = self.on_loop = has_loop
        """Once `on_loop` is False, the remaining steps run in a thread."""
        self._wanted: Sequence[Replica] = ()
        self._locked: list[Replica] = []

    def want(self, replicas: Sequence[Replica]) -> bool:
        """Hold these from here on. If False, yield `END_STEP`: the next step will have them."""
        if replicas and replicas[0].scope.kind != "session":
            replicas = sorted(replicas, key=lambda each: _ORDER[each.scope.kind])
        if self._locked:
            self.release()
        self._wanted = replicas
        return self.acquire(wait=False)

    def acquire(self, *, wait: bool) -> bool:
        """Take all the locks, or none."""
        for replica in self._wanted[len(self._locked) :]:
            lock = replica.lock
            if not lock.mutex.acquire(wait):
                self.release()
                return False
            self._locked.append(replica)
            if lock.loans or lock.spares:
                _choose_caches(replica, patient=not self.has_loop)
        return True

    def release(self) -> None:
        while self._locked:
            self._locked.pop().lock.mutex.release()

    def decide(
        self, decision: Callable[[Sequence[Draft]], T], own: Replica, drafts: Sequence[Draft]
    ) -> T:
        """Run a decision for `own` without keeping anyone from the wider scopes that it reads."""
        if self.on_loop:
            token = restartable_on_loop.set(True)
            try:
                return decision(drafts)
            finally:
                restartable_on_loop.reset(token)
        running, borrowed, began = threading.Lock(), [], time.monotonic()
        running.acquire()
        refusal, locked = None, self._locked
        try:
            while locked[-1] is not own:
                replica = locked[-1]
                loan = _Loan(replica.caches, began, running)
                borrowed.append((replica, loan, replica.table, replica.table.seq))
                replica.lock.loans.append(loan)
                locked.pop().lock.mutex.release()
            value = decision(drafts)
        except ClawVMError as error:
            refusal = error
        finally:
            for replica, loan, _, _ in borrowed:
                replica.lock.loans.remove(loan)
            running.release()
            self.acquire(wait=True)
        for replica, _, table, seq in borrowed:
            if (replica.table is not table or table.seq != seq) and not drafts[0].current:
                raise OvertakenError
        if refusal:
            raise refusal
        return value


current_hold: ContextVar[Hold] = ContextVar("current_hold")


def leave_loop() -> Op[None]:
    """Run the rest of this operation in a thread, if it is on an event loop."""
    hold = current_hold.get()
    if hold.on_loop:
        hold.on_loop = False
        yield END_STEP


def run_pure(work: Callable[[], T]) -> Op[T]:
    """Call a pure function, and call it again off the event loop if it expects long work."""
    if current_hold.get().on_loop:
        token = restartable_on_loop.set(True)
        try:
            return work()
        except LongWorkError:
            pass
        finally:
            restartable_on_loop.reset(token)
        yield from leave_loop()
    return work()


def _choose_caches(replica: Replica, *, patient: bool) -> None:
    """Give the replica caches that no borrower is using."""
    lock, identity = replica.lock, replica.caches.identity
    for loan in list(lock.loans) if patient else ():
        seconds = loan.began + _SHORT_DECISION_SECONDS - time.monotonic()
        if seconds > 0 and loan.running.acquire(timeout=seconds):
            loan.running.release()
    if not lock.spares or lock.spares[0].identity is not identity:
        lock.spares = [replica.caches]
    lent = {id(loan.caches) for loan in list(lock.loans)}
    free = next((each for each in lock.spares if id(each) not in lent), None)
    if free is None:
        free = Caches()
        free.identity, free.thread_safe = identity, replica.caches.thread_safe
        if len(lock.spares) < _MOST_SPARES:
            lock.spares.append(free)
    replica.caches = free
