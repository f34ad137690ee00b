"""Finding the session of a request that names none.

Such a session waits in Redis under its last reply. One request can take it from there, and only if
no other session has had the same conversation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from uuid import uuid4

from clawvm.core.errors import InvalidInputError
from clawvm.core.texts import fingerprint
from clawvm.engine.outage.session import ContinuingSession
from clawvm.proxy import hidden
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation, gist
from clawvm.proxy.finding import Finder
from clawvm.proxy.matching import Match, Matcher
from clawvm.store import waiting
from clawvm.store.effects import Op
from clawvm.store.locks import run_pure
from clawvm.turn.pages import Pages


class UnnamedFinder(Finder):
    """Finds the session that a request continues, or else starts one."""

    def __init__(
        self, open_session: Callable[[str], ContinuingSession], matcher: Matcher, sender: Sender
    ) -> None:
        super().__init__(open_session, f"proxy-{uuid4().hex}", matcher, sender)
        self._new = self.session
        self._links: Sequence[str] = ()
        self._same_system = False

    def find(self) -> Op[None]:
        given, log = self._matcher.given, self.session.log
        self._links = links = yield from self._links_of(given)
        if not links:
            return
        same, any_ = yield from waiting.sole_sessions(log, links)
        # Under other system text, an opening exchange could be anybody's.
        if not (name := same or (any_ if any(islice(given.replies(), 1, 2)) else None)):
            return
        session, self._same_system = self._open(name), bool(same)
        cached = (yield from session.peek(self._if_theirs)) if same else None
        match: Match | None
        if cached and cached.value and cached.value.is_next:
            session.presumed, match = cached, cached.value
        else:
            match = yield from session.decide(self._if_theirs)
        if match and (yield from waiting.take(log, session.scope, links[-1])):
            self.session, self.history = session, match.history

    def find_again(self) -> Op[None]:
        session = self.session
        if match := (yield from session.decide(self._if_theirs)):
            self.history = match.history
        else:
            self.session, self.history = self._new, None
            yield from waiting.give_back(session.log, session.scope, self._links[-1])

    def find_cached(self) -> bool:
        self.session, self.history = self._new, None
        return False

    def leave(self, seen: Iterable[Conversation], *, took_turn: bool, answered: bool) -> Op[None]:
        links: list[str] = []
        for each in seen if took_turn or self.history else ():
            links += yield from self._links_of(each)
        if links:
            yield from waiting.put(self.session.log, self.session.scope, list(dict.fromkeys(links)))

    def _if_theirs(self, pages: Pages) -> Match | None:
        match = self._matcher.match(pages, self._sender)
        safe = self._same_system or (match.covers and hidden.holds_only_history(pages))
        return match if match.continues and safe else None

    def _links_of(self, seen: Conversation) -> Op[list[str]]:
        """Name the links of a conversation: one for this system text, and one for any.

        They go by the last reply and the user's words. The session shows whether the rest agrees.
        """
        if not (reply := next(seen.replies(), None)):
            return []
        latest = seen.body[max(0, reply.start - 1) : reply.stop]
        try:
            last = yield from run_pure(lambda: gist(seen.format, latest))
        except InvalidInputError:
            return []  # The turn will say which message is at fault.
        asked = seen.user_texts(reply.stop)
        digest = fingerprint([*self._sender.marks, seen.format.name, reply.stop, last, asked])
        system = fingerprint([digest, *self._sender.system])
        partitions = yield from self.session.log.partitions()
        partition = partitions[int(digest, 16) % len(partitions)]
        return [partition.waiting(self.session.scope.namespace, each) for each in (system, digest)]
