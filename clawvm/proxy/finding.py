"""What the two ways of finding a request's session have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from clawvm.engine.outage.session import ContinuingSession
from clawvm.formats.messages import History
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation
from clawvm.proxy.matching import Matcher
from clawvm.store.effects import Op


class Finder(ABC):
    """Finds the session of one request.

    The usual request follows one that this process served. `find` then decides on the cached page
    table, and leaves it to the turn's commit to show that the table was up to date.
    """

    def __init__(
        self,
        open_session: Callable[..., ContinuingSession],
        name: str,
        matcher: Matcher,
        sender: Sender,
    ) -> None:
        self._open, self._matcher, self._sender = open_session, matcher, sender
        self.session = open_session(name)
        """This request's own handle, for all of its rounds."""
        self.history: History | None = None
        """The request's history as that session has it. None for a new, unnamed session."""

    @abstractmethod
    def find(self) -> Op[None]:
        """Set `session` and `history`."""

    @abstractmethod
    def find_again(self) -> Op[None]:
        """Set them anew, as the cached page table has turned out to be behind."""

    @abstractmethod
    def find_cached(self) -> bool:
        """Set `session` with no help from Redis. True if it is known to be this caller's."""

    @abstractmethod
    def leave(self, seen: Iterable[Conversation], *, took_turn: bool, answered: bool) -> Op[None]:
        """Prepare for the client's next request, which will begin with one of `seen`."""
