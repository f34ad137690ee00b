"""Reading other sessions' text in such a way that a copy of it may be kept.

A session records whom it borrows from before it reads them, and an erasure looks for borrowers
after it has erased. So either the read misses the text, or the erasure commits to the borrower,
whose decision then runs again. That needs no lock, and holds across the shards of a cluster.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from clawvm.core import guards
from clawvm.core.draft import DetourError
from clawvm.core.events import Borrowing
from clawvm.core.spans import Span, session_tag, split_remembered
from clawvm.engine.remembered import Circle, circle_of, read_remembered
from clawvm.store.effects import Op
from clawvm.store.remembered import positions
from clawvm.tools.other_sessions import spans_around
from clawvm.turn.pages import Pages
from clawvm.turn.said import Said

if TYPE_CHECKING:
    from clawvm.engine.session import SessionOps


def borrow(
    session: SessionOps, circle: Circle, spans: Sequence[Span], known: Collection[str]
) -> Op[list[Said]]:
    """Read spans of other sessions. The session is `known` to borrow from some already."""
    sources = {span.session for span in spans if span.scope == "remembered"}

    def announce(pages: Pages) -> None:
        pages.draft.acknowledges = True
        if new := sources - pages.stored.borrows_from:
            pages.changes.emit(Borrowing(sessions=tuple(sorted(new))))

    if sources.difference(known):
        yield from session.decide(announce)
    return (yield from read_remembered(session.context, circle, spans))


class Loan:
    """What one read shows of other sessions: the spans that it found, or a page that it names."""

    def __init__(self, session: SessionOps, found: Sequence[Span] = (), page: str = "") -> None:
        self._session, self._page = session, split_remembered(page.strip())
        self._found = [span for span in found if span.scope == "remembered"]
        self._said: list[Said] = []
        self._read_at: object = None

    def said(self, pages: Pages, *, to_keep: bool) -> list[Said]:
        """Return the text, or raise `DetourError` to read it. Only text `to_keep` may be stored."""
        if not (self._found or self._page) or not (circle := circle_of(pages)):
            return []
        known = pages.stored.borrows_from
        read_at = pages.draft.table.memory.erased_at, to_keep
        sources = {each.span.session for each in self._said}
        if read_at != self._read_at or (to_keep and not sources <= known):
            raise DetourError(self._reader(circle, read_at, known if to_keep else None))
        pages.draft.reads.add(guards.ERASURE)
        return self._said

    def _reader(
        self, circle: Circle, read_at: object, known: Collection[str] | None
    ) -> Callable[[], Op[None]]:
        def read() -> Op[None]:
            spans = self._found or (yield from self._named(circle))
            if known is None:
                self._said = yield from read_remembered(self._session.context, circle, spans)
            else:
                self._said = yield from borrow(self._session, circle, spans, known)
            self._read_at = read_at

        return read

    def _named(self, circle: Circle) -> Op[list[Span]]:
        page, name = self._page or (0, "")
        context = self._session.context
        listed = yield from positions(context.log, context.namespace, circle.user, circle.group)
        named = (each for each in sorted(listed) if session_tag(each) == name)
        source = name if name in listed else next(named, None)
        return spans_around(source, page) if source and source != circle.session else []
