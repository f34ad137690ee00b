"""Finding the session of a request that names one. A name is held by one caller.

A session holds what a request does not carry, its hidden rounds and its memory, so a name alone
must not lead to it. Another person gets `NAME~HASH`. So do other keys, unless the request has the
session's whole history and a reply, as when a key is replaced in mid-chat.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from clawvm.core.errors import AccessDeniedError
from clawvm.core.events import NameHeld
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.engine.outage.session import ContinuingSession
from clawvm.harnesses.profile import Thread
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.finding import Finder
from clawvm.proxy.matching import Match, Matcher
from clawvm.store.effects import Op
from clawvm.turn.pages import Pages

T = TypeVar("T")


class NamedFinder(Finder):
    """Finds the session of that name or, if it is another caller's, one beside it."""

    def __init__(
        self,
        open_session: Callable[..., ContinuingSession],
        name: str,
        matcher: Matcher,
        sender: Sender,
        thread: Thread | None = None,
    ) -> None:
        super().__init__(open_session, name, matcher, sender)
        self._name, self._first_holder, self._thread = name, False, thread

    def find(self) -> Op[None]:
        if self._thread and self._thread.agent:
            parent = yield from self._own_name()
            self._name, self._open = (
                f"{parent}/{self._thread.agent}",
                # What a subagent or a side call is asked is not the user's own words.
                partial(self._open, parent=parent, remember=False),
            )
            self.session = self._open(self._name)
        cached = yield from self._unless_foreign(self.session.peek(self._if_held))
        if cached and cached.value and cached.value.is_next:
            self.session.presumed, self.history = cached, cached.value.history
        else:
            yield from self.find_again()

    def find_again(self) -> Op[None]:
        name, self.history = self._name, None
        for enter in (self._if_held, self._if_free):
            for each in self._names():
                session = self.session if each == name else self._open(each)
                if match := (yield from self._unless_foreign(session.decide(enter))):
                    self.session, self.history = session, match.history
                    return
        raise AccessDeniedError(f"Session {name!r} is another caller's. Use another name.")

    def find_cached(self) -> bool:
        self.history = None
        if self._thread and self._thread.agent:
            return False
        for name in self._names():
            session = self._open(name)
            stored = session.log.replica(session.scope).table.transcript
            try:
                session.settings.require_owner(stored)
            except AccessDeniedError:
                if not self._thread:
                    raise
                continue
            if stored.holder and stored.holder.caller == self._sender.digest(name):
                self.session = session
                return True
        return False

    def _names(self) -> list[str]:
        """List the name, and those that stand in for it if it is another caller's."""
        name = self._name
        digests = self._sender.person_digest(name), self._sender.digest(name)
        return [name, *(f"{name[: MAX_NAME_CHARS - 17]}~{digest[:16]}" for digest in digests)]

    def _own_name(self) -> Op[str]:
        """Find which of the names this caller's main conversation has, or will get."""
        free = []
        for name in self._names():
            holder = yield from self._unless_foreign(self._open(name).decide(_holder))
            same_person = self._sender.person and holder and holder.person
            if holder and (
                holder.caller == self._sender.digest(name)
                or same_person == self._sender.person_digest(name)
            ):
                return name
            free += [name] if holder and not holder.caller else []
        return free[0] if free else self._names()[-1]

    def _unless_foreign(self, operation: Op[T]) -> Op[T | None]:
        """Pass over another user's session, if it was not the caller who chose the name."""
        try:
            return (yield from operation)
        except AccessDeniedError:
            if not self._thread:
                raise
            return None

    def leave(self, seen: Iterable[Conversation], *, took_turn: bool, answered: bool) -> Op[None]:
        # A first request that failed, perhaps for a mistyped key, leaves the name free.
        if self._first_holder and not answered:
            yield from self.session.decide(self._release)

    def _holds(self, pages: Pages) -> bool:
        holder = pages.transcript.holder
        return holder is not None and holder.caller == self._sender.digest(pages.settings.session)

    def _if_held(self, pages: Pages) -> Match | None:
        return self._matcher.match(pages, self._sender) if self._holds(pages) else None

    def _if_free(self, pages: Pages) -> Match | None:
        """Take a session that nobody holds, or that this person and chat had under another key."""
        holder, name = pages.transcript.holder, pages.settings.session
        person = self._sender.person_digest(name)
        self._first_holder = holder is None
        if not self._holds(pages):
            if holder and not (holder.person == person and self._matcher.match(pages, None).covers):
                return None
            pages.changes.emit_exclusive(NameHeld(person=person, caller=self._sender.digest(name)))
        return self._matcher.match(pages, self._sender)

    def _release(self, pages: Pages) -> None:
        if self._holds(pages):
            pages.changes.emit_exclusive(NameHeld())


def _holder(pages: Pages) -> NameHeld:
    return pages.transcript.holder or NameHeld()
