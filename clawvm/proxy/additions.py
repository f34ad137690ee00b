"""What the proxy adds to a request, and which of it an upstream has been found to refuse.

An addition must never cost a client its reply. Servers word their refusals in any way, so a refused
request is sent again without each addition, and then without them all.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from enum import Flag, auto

from cachetools import TTLCache

from clawvm.proxy.failures import Failure

REMEMBERED_SECONDS = 3_600
MOST_REMEMBERED = 1_024


class Additions(Flag):
    NONE = 0
    TOOLS = auto()
    MARKS = auto()
    """Our cache marks."""
    USAGE = auto()
    """Asking a stream for its usage."""
    ALL = TOOLS | MARKS | USAGE


class Experience:
    """What this process has lately seen each model of each upstream accept and refuse."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.refused = TTLCache[Hashable, Additions](MOST_REMEMBERED, REMEMBERED_SECONDS, clock)
        self.accepted = TTLCache[Hashable, Additions](MOST_REMEMBERED, REMEMBERED_SECONDS, clock)


class Trial:
    """Finds out which additions one request can have, by trying without them."""

    def __init__(self, experience: Experience, model: Hashable, wanted: Additions) -> None:
        self._experience, self._model = experience, model
        self.allowed = wanted & ~experience.refused.get(model, Additions.NONE)
        """What the next attempt may have."""
        self._refused = Additions.NONE
        """What the first attempt to be refused had."""
        self._untried: list[Additions] | None = None

    def try_without(self, sent: Additions, failure: Failure) -> bool:
        """Choose what to leave out next. False if the failure is not of our making."""
        if not failure.is_refusal:
            if not failure.may_be_refusal:
                return False
            known = self._experience.accepted.get(self._model, Additions.NONE)
            if self._untried is None and sent in known:
                return False
        if self._untried is None:
            # The tools are worth most, so a refusal that names the cache spares them at first.
            singly = list(sent)[:: -1 if "cache" in str(failure.error) else 1]
            # Sending the same again tells a passing fault from a refusal.
            again = [] if failure.is_refusal else [Additions.NONE]
            self._refused = sent
            self._untried = list(dict.fromkeys([*again, *singly, sent])) if sent else []
        if not self._untried:
            return False
        self.allowed = self._refused & ~self._untried.pop(0)
        return True

    def drop_tools(self) -> None:
        """Go on without our tools, for a reason that holds for this request alone."""
        self.allowed &= ~Additions.TOOLS
        self._refused, self._untried = Additions.NONE, None

    def accepted(self, sent: Additions) -> Additions:
        """Note that an attempt was answered. Returns what the model goes without from here on."""
        experience, model = self._experience, self._model
        known = experience.accepted.get(model, Additions.NONE)
        blamed = self._refused & ~self.allowed
        # One odd request must not cost everyone what the model has accepted: that takes two.
        if refused := blamed & ~known:
            experience.refused[model] = experience.refused.get(model, refused) | refused
        experience.accepted[model] = (known | sent) & ~blamed
        self._refused, self._untried = Additions.NONE, None
        return refused
