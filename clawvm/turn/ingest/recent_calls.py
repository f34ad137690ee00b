"""Tracks a session's recent tool calls and their results, to find repeats."""

from __future__ import annotations

import time
from itertools import islice
from typing import NamedTuple

from clawvm.core.texts import fingerprint
from clawvm.core.transcript import RECENT_PAGES
from clawvm.formats.base import Call, View
from clawvm.text.lines import parse_arguments
from clawvm.turn import refs
from clawvm.turn.pages import Pages

# Two calls that both return "ok" have not fetched the same thing.
_DISTINCTIVE_CHARS = 200


class CallRecord(NamedTuple):
    """A result's page, fingerprints of its call and its content, and when it was stored."""

    page: int
    call: str
    result: str
    at: float


def signature(call: Call) -> str:
    """Fingerprint a call's name and arguments, whatever their order and spacing."""
    parsed = parse_arguments(call.arguments)
    return fingerprint([call.name, call.arguments.strip() or {} if parsed is None else parsed])


class _CallIndex:
    def __init__(self, lineage: object = None) -> None:
        self.lineage, self.through = lineage, 0
        self.latest: dict[str, CallRecord] = {}
        """By call and by result."""

    def add(self, run: CallRecord) -> None:
        self.latest[run.call] = self.latest[run.result] = run


def unread_calls(pages: Pages) -> list[str]:
    """List the stored records that `RecentCalls` would read."""
    return [refs.run(page) for page in _unseen_results(pages, _cached_index(pages))]


def _cached_index(pages: Pages) -> _CallIndex:
    stored, index = pages.transcript, pages.draft.caches.of(_CallIndex)
    # An edit or a reset takes pages out, and the runs before them count again.
    lineage = (
        stored.branch.runs[:-1],
        stored.branch.runs[-1:] and stored.branch.runs[-1][0],
        stored.hidden_through,
    )
    holds = index.lineage == lineage and index.through <= stored.branch.last
    return index if holds else _CallIndex(lineage)


def _unseen_results(pages: Pages, index: _CallIndex) -> list[int]:
    stored = pages.transcript
    unseen = list(islice(reversed(stored.visible.after(index.through)), RECENT_PAGES))[::-1]
    return [page for page in unseen if stored.row(page).answers is not None]


class RecentCalls:
    """An index of the tool calls in the visible history.

    It covers only the last pages, so that a long session costs no more.
    """

    def __init__(self, pages: Pages) -> None:
        self._pages, self._new = pages, _CallIndex()
        stored, caches, index = pages.transcript, pages.draft.caches, _cached_index(pages)
        if index.through < stored.branch.last:
            unseen = _unseen_results(pages, index)
            pages.draft.require(map(refs.run, unseen))
            for page in unseen:
                if run := pages.draft.text(refs.run(page)):
                    index.add(CallRecord(page, *run))
            index.through = stored.branch.last
        self._index = caches[_CallIndex] = index

    def latest(self, key: str) -> CallRecord | None:
        """Return the latest record with this call signature or result fingerprint."""
        run = self._new.latest.get(key) or self._index.latest.get(key)
        return run if run and run.page > self._pages.transcript.next_page - RECENT_PAGES else None

    def record(self, page: int, call: Call, result: View, *, fresh: bool) -> dict[str, int]:
        """Record a result, and return what its row should say of an earlier page, if anything.

        One that is not `fresh` is of unknown age, so it is past any lifetime.
        """
        content = fingerprint([result.text, result.unknown_blocks, page if result.media else 0])
        run = CallRecord(
            page, signature(call), content, int(time.time() * 1000) / 1000 if fresh else 0
        )
        same_call, same_result = self.latest(run.call), self.latest(run.result)
        self._pages.draft.put(refs.run(page), run[1:])
        self._new.add(run)
        if same_call and same_call.result == run.result:
            return {"repeats": same_call.page}
        if same_result and len(result.text) >= _DISTINCTIVE_CHARS:
            return {"refetches": same_result.page}
        return {}

    def keep_when_settled(self, through: int) -> None:
        """Add the new records to the cached index once the decision stands."""
        index, new, last = self._index, self._new.latest, self._index.through

        def keep() -> None:
            if index.through == last:
                if len(index.latest) > 4 * RECENT_PAGES:
                    recent = through - RECENT_PAGES
                    index.latest = {
                        key: run for key, run in index.latest.items() if run.page > recent
                    }
                index.latest |= new
                index.through = through

        self._pages.draft.when_settled.append(keep)
