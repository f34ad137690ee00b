"""A session that lasts for one model call, and lives only in this process."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, TypeVar

from clawvm.core.draft import CheckpointWantedError, DetourError, Draft
from clawvm.core.events import Commit
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.engine.outage.rules import Rules
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.locks import current_hold, leave_loop
from clawvm.store.log import Log

T = TypeVar("T")


class _AllText(dict[str, Any]):
    """All of a scope's text. What it lacks is absent, and so need not be fetched."""

    def __contains__(self, ref: object) -> bool:
        return True

    def __missing__(self, ref: str) -> None:
        return None


class Scratch:
    """Page tables that begin with nothing but rules. What is committed to them is not stored."""

    def __init__(self, log: Log, scopes: Sequence[Scope], rules: Sequence[Rules]) -> None:
        self.log = copy(log)
        """Has these tables as its cache."""
        self.log.forget()
        self._replicas = self.log.replicas(scopes)
        self._texts = [_AllText(each.texts()) for each in rules]
        for replica, each in zip(self._replicas, rules, strict=True):
            replica.load(PageTable(memory=each.table()), 0)

    def transact(self, decide: Callable[[Sequence[Draft]], T]) -> Op[T]:
        """Run a decision, and apply what it drafts for the session."""
        current_hold.get().want([])  # The real scopes are not needed any more.
        yield from leave_loop()  # A whole history is new to it.
        while True:
            pairs = zip(self._replicas, self._texts, strict=True)
            drafts = [Draft(each.table, each.caches, texts, current=True) for each, texts in pairs]
            try:
                value = decide(drafts)
            except CheckpointWantedError as wanted:
                wanted.start(None)
            except DetourError as detour:
                yield from detour.operation()
            else:
                self._apply(drafts[0])
                for draft in drafts:
                    draft.settle()
                return value

    def _apply(self, draft: Draft) -> None:
        self._texts[0].update((ref, decode_text(text)) for ref, text in draft.texts.items())
        if draft.events:
            seq = draft.table.seq + 1
            draft.table.apply(Commit(seq, f"scratch-{seq}", time.time(), "", draft.events, None))
