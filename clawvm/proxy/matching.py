"""Matching a client's history against a stored session, with its hidden rounds put back."""

from __future__ import annotations

from typing import Any, NamedTuple

from clawvm.formats.base import Json
from clawvm.formats.messages import History, is_one_exchange
from clawvm.proxy import hidden
from clawvm.proxy.callers import Sender
from clawvm.proxy.conversation import Conversation
from clawvm.turn.ingest.align import align
from clawvm.turn.ingest.history import leading_system
from clawvm.turn.ingest.last_input import LastInput
from clawvm.turn.ingest.trailer import dropped_page, split_trailer
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots


class Match(NamedTuple):
    """How a client's history stands to a session's."""

    history: History
    """The client's, checked, with the rounds that were held for it."""
    continues: bool
    """The session holds all before its last reply, and no message that it lacks."""
    covers: bool
    """It has a reply, and every message of the session's history."""
    is_next: bool
    """It is the session's history and one more exchange."""


class Matcher:
    """Matches one request's history. It is checked once, however often a decision runs."""

    def __init__(self, given: Conversation, system: Any) -> None:
        self.given, self.system = given, system
        self._checked = History()

    def match(self, pages: Pages, sender: Sender | None) -> Match:
        """Match it against this session. With no `sender`, anyone's rounds are put back."""
        pages.require_format()
        rounds = hidden.rounds_of(pages, self.given, sender)
        # A window keeps the stored history before it, and so would keep another's rounds.
        may_slide = len(rounds) == len(pages.transcript.rounds)
        rounds = hidden.shown_in(pages, self.given, rounds)
        while True:
            messages = hidden.put_back(pages, self.given, rounds)
            history = self.check(pages, messages)._replace(may_slide=may_slide)
            stays, _ = split_trailer(pages, Slots(pages), history)
            system = leading_system(stays.messages)
            body = stays.messages[len(system) :]
            aligned = align(pages, system, body, may_slide)
            # Rounds after an edit answered another history.
            still = [each for each in rounds if aligned.kept and each.pages[-1] <= aligned.kept[-1]]
            if still == rounds:
                break
            rounds = still
        # A window lacks the start of the history, so it proves no right to the session.
        kept = [] if aligned.resumes_after else aligned.kept
        replies = (at for at in reversed(range(len(body))) if body[at].view.role == "assistant")
        last = next(replies, len(body))
        # A request that failed leaves its messages, which another chat must not inherit.
        left = pages.transcript.branch.after(kept[-1]).first if kept else 0
        if left and stays is not history and left == dropped_page(pages, history.messages):
            left = 0
        whole = bool(kept) and (not left or pages.transcript.row(left).role == "assistant")
        covers = bool(kept) and not left and last < len(body)
        is_next = covers and is_one_exchange(body[len(kept) :])
        # What was taken for a trailer may have stayed.
        known = Slots(pages).trailer() if len(kept) == last - 1 else None
        stayed = known is not None and known.fingerprint == body[len(kept)].fingerprint
        return Match(history, whole and len(kept) + stayed >= last, covers, is_next)

    def check(self, pages: Pages, messages: list[Json]) -> History:
        """Check these messages, unless they are the ones that were checked last."""
        if not self._checked.format or messages != self._checked.originals:
            last = pages.caches.of(LastInput)
            self._checked = last.accept_history(pages.format, messages, self.system)
        return self._checked
