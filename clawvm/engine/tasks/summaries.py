"""The task that has a model summarise long pages. No request changes before the next repack."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from clawvm.core import guards
from clawvm.core.events import MessageAdded, Summarised
from clawvm.core.pages import message_id
from clawvm.core.table import PageTable
from clawvm.core.transcript import Transcript
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import PutOffError, Task
from clawvm.engine.tasks.pending import pending_pages
from clawvm.engine.tracing.tasks import traced_summary
from clawvm.store.effects import Blocking, Op
from clawvm.text.kinds import classify
from clawvm.turn import refs
from clawvm.turn.extracts import answered_call
from clawvm.turn.pages import Pages

_SUMMARISED_TOKENS = range(600, 24_000)


class Summariser(Protocol):
    def ready_in(self) -> float:
        """Return how many seconds must pass before it is asked again."""

    def summarise(self, text: str) -> str | None:
        """Return a summary, or None if the model gave none that is fit to use."""


class _PageText(NamedTuple):
    page: int
    fingerprint: str | None
    text: str


class SummariesTask(Task):
    """Each run asks for one summary, so sessions take turns at a slow model."""

    name = "summaries"
    sessions_per_job = 1

    def __init__(self, summariser: Summariser) -> None:
        self._summariser = summariser

    def is_due(self, table: PageTable) -> bool:
        return bool(_candidates(table.transcript))

    def run(self, session: SessionOps) -> Op[float | None]:
        if wait := self._summariser.ready_in():
            raise PutOffError(wait)
        if not (source := (yield from session.decide(_next_page))):
            return None
        work = self._summarise(session, source)
        yield from traced_summary(session, message_id(source.page), work)
        return 0

    def _summarise(self, session: SessionOps, source: _PageText) -> Op[None]:
        summary = yield Blocking(lambda: self._summariser.summarise(source.text))
        yield from session.decide(lambda pages: _store(pages, source, summary))


def _candidates(transcript: Transcript) -> list[MessageAdded]:
    rows = pending_pages(transcript, transcript.summarised_through)
    long = (row for row in rows if row.load.tokens in _SUMMARISED_TOKENS)
    return [row for row in long if row.role != "user" and not row.resolver]


def _next_page(pages: Pages) -> _PageText | None:
    """Find the next page of prose or logs. Source, diffs and JSON are only of use as they are."""
    rows = _candidates(pages.stored)
    pages.prefetch(page for row in rows for page in (row.page, row.unit))
    for row in rows:
        text = pages.message(row.page).view.text
        if len(text) < _SUMMARISED_TOKENS.start:
            continue
        if classify(text, answered_call(pages, row)) in ("prose", "log", "html"):
            return _PageText(row.page, pages.fingerprints([row.page])[0], text)
    return None


def _store(pages: Pages, source: _PageText, summary: str | None) -> None:
    """Commit a summary, unless its page was erased or its session replaced in the meantime."""
    transcript = pages.stored
    if not transcript.summarised_through < source.page < transcript.next_page:
        return
    if pages.fingerprints([source.page]) != [source.fingerprint]:
        return
    if summary:
        pages.draft.put(refs.summary(source.page), summary)
    pages.draft.exclusive(guards.SUMMARIES)
    pages.draft.reads.add(guards.ERASURE)
    pages.changes.emit(Summarised(page=source.page, used=bool(summary)))
