"""The task that has a model draw lasting facts from a finished session into its user's pages.

The facts go to the user's log and their messages are in the session's, so no one commit can check
both. The task therefore claims the user's scope, then reads the messages again, and then commits
if its claim still stands. An erasure that the second reading missed takes the claim away.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.errors import WriteRejectedError
from clawvm.core.events import Drawn, FactsClaimed, FactsDrawn
from clawvm.core.pages import Operation, PageRanges, range_id
from clawvm.core.table import PageTable
from clawvm.engine.memory import Visible, journal, rejection_of
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.engine.tasks.model import Model, ask
from clawvm.engine.tracing.tasks import traced_summary
from clawvm.memory.contents import Contents, as_text
from clawvm.memory.facts import cited_by, current_facts
from clawvm.memory.sources import check_sources
from clawvm.memory.writeback import Writeback
from clawvm.memory.writes import Write
from clawvm.notes.facts import INSTRUCTIONS, Fact, Said, read_facts, source_text
from clawvm.store.effects import Op
from clawvm.text.words import stems
from clawvm.turn.instructions import users_words
from clawvm.turn.pages import Pages

_MOST_PAGES = 200
_MOST_SOURCE_CHARS = 24_000
# A reply is only there to show what the user's words answer.
_MOST_CHARS = {"user": 4_000, "assistant": 600}
_MOST_KNOWN = 150
_HOUR = 3_600


class _Known(NamedTuple):
    page: str
    version: int
    text: str
    as_of: float


class _Source(NamedTuple):
    """What the model is given, and where it came from."""

    covers: PageRanges
    said: Sequence[Said]
    known: Sequence[_Known]
    drawn: Drawn


class FactsTask(Task):
    """Each run asks the model once, so sessions take turns at a slow one."""

    name = "facts"
    sessions_per_job = 1
    serves_other_sessions = True

    def __init__(self, model: Model, finished_after: float) -> None:
        """A session is finished once it is closed, or has been idle for so many seconds."""
        self._model, self._finished_after = model, finished_after

    def is_due(self, table: PageTable) -> bool:
        return bool(_unread(table).runs or _hidden_citations(table))

    def run(self, session: SessionOps) -> Op[float | None]:
        if (yield from session.decide(lambda pages: _hidden_citations(pages.draft.table))):
            yield from session.memory("user").decide(partial(_withdraw, session))
            yield from session.decide(partial(_record, source=None))
        source = yield from session.decide(self._next_source)
        if not isinstance(source, _Source):
            return source
        name = range_id(source.covers.first, source.covers.last)
        yield from traced_summary(session, name, self._draw(session, source))
        return 0

    def _next_source(self, pages: Pages) -> _Source | float | None:
        """Gather the oldest unread messages, or else say when to come back."""
        table, group = pages.draft.table, pages.stored.remember
        if group is None or not (unread := _unread(table)).runs:
            return None
        wait = table.used_at + self._finished_after - time.time()
        if wait > 0 and not table.transcript.closed:
            return wait
        said, last = _said(pages, unread)
        known = _known(pages.memory["user"], group, said)
        # A page's time is kept to the hour, and the session may have been used since.
        as_of = min(table.used_at, table.transcript.time_of(last) + _HOUR)
        drawn = Drawn(group=group, as_of=as_of)
        return _Source(unread.between(1, last), said, known, drawn)

    def _draw(self, session: SessionOps, source: _Source) -> Op[None]:
        if any(each.role == "user" for each in source.said):
            known = [each.text for each in source.known]
            answer = yield from ask(self._model, INSTRUCTIONS, source_text(known, source.said))
            writes = _writes(session, source, read_facts(answer, known, source.said))
            if writes and not (yield from _store(session, source, writes)):
                return
        yield from session.decide(partial(_record, source=source))


def _unread(table: PageTable) -> PageRanges:
    """Return the visible pages of a remembering session that have not been read for facts."""
    opened, progress = table.transcript.opened, table.memory.facts_drawn
    if table.transcript.withdrawn:
        return PageRanges()
    # What a subagent's session has for the user's words are another model's.
    if not opened or table.transcript.remember is None or opened.parent:
        return PageRanges()
    return table.transcript.visible.after(progress.through if progress else 0)


def _hidden_citations(table: PageTable) -> list[int]:
    """List the cited messages that a reset or an edit has hidden since."""
    if not (progress := table.memory.facts_drawn):
        return []
    visible = table.transcript.visible
    return [page for page in progress.cited if page not in visible]


def _said(pages: Pages, unread: PageRanges) -> tuple[list[Said], int]:
    """Read as much of the talk as one request takes, and return it with the last page read.

    Results of tools are left out: anyone may have written them.
    """
    numbers = [page for page, _ in zip(unread, range(_MOST_PAGES), strict=False)]
    rows = [pages.stored.row(page) for page in numbers if page not in pages.stored.erased]
    rows = [row for row in rows if row.role == "assistant" or row.is_ask]
    pages.prefetch(row.page for row in rows)
    said, chars = [], 0
    for row in rows:
        message = pages.message(row.page)
        text = users_words(pages.format, message) if row.is_ask else message.view.text
        if text := text[: _MOST_CHARS[row.role]].strip():
            said.append(Said(row.page, row.role, text))
        if (chars := chars + len(text)) > _MOST_SOURCE_CHARS:
            return said, row.page
    return said, numbers[-1]


def _known(contents: Contents, group: str, said: Sequence[Said]) -> list[_Known]:
    """Choose the facts that these messages are likeliest to contradict, and then the newest."""
    rows = current_facts(contents.table, group)
    contents.prefetch(rows)
    known = [
        _Known(page, row.version, as_text(contents.get(page) or ""), row.head.drawn.as_of)
        for page, row in rows.items()
        if row.head.drawn
    ]
    words = stems(" ".join(each.text for each in said))
    return sorted(known, key=lambda each: -len(words & stems(each.text)))[:_MOST_KNOWN]


def _writes(session: SessionOps, source: _Source, facts: Sequence[Fact]) -> list[Write]:
    """Make one write for each page, of the facts that are new and not already outdated."""
    writes: dict[str, Write] = {}
    texts = {each.text.casefold() for each in source.known}
    for fact in facts:
        old = None if fact.replaces is None else source.known[fact.replaces]
        if fact.text.casefold() in texts or (old and old.as_of > source.drawn.as_of):
            continue
        texts.add(fact.text.casefold())
        if old and old.page not in writes:
            write = _write(session, "replace", old.page, old.version)
        else:
            # Erasure does not reach ids, so this one says nothing.
            write = _write(session, "create", f"fact-{secrets.token_hex(5)}", None)
        write.content, write.sources, write.type = fact.text, fact.cites, "preference"
        writes[write.page] = write
    return list(writes.values())


def _write(session: SessionOps, op: Operation, page: str, version: int | None) -> Write:
    user, name = session.settings.user, session.settings.session
    return Write(
        op=op, page=page, version=version, scope="user", user=user, session=name, by="model"
    )


def _store(session: SessionOps, source: _Source, writes: Sequence[Write]) -> Op[bool]:
    """Commit the writes that pass validation. False if the model has to be asked again."""
    memory, claim = session.memory("user"), secrets.token_hex(8)
    refusals = []
    for write in writes:
        refusals.append((yield from memory.validate([write])))

    def holds(visible: Visible) -> bool:
        pages = memory.pages(visible)
        if not pages or not _still_holds(pages, source):
            return False
        return _known(pages.memory["user"], source.drawn.group, source.said) == source.known

    def take_claim(draft: Draft, visible: Visible) -> bool:
        if held := holds(visible):
            draft.exclusive(guards.FACTS)
            draft.events.append(FactsClaimed(claim=claim))
        return held

    def commit(draft: Draft, visible: Visible) -> bool:
        if draft.table.memory.facts_claim != claim or not holds(visible):
            return False
        for write, refusal in zip(writes, refusals, strict=True):
            try:
                if refusal:
                    raise refusal
                check_sources([write], visible)
                _writeback(session, draft).apply([write], drawn=source.drawn)
            except WriteRejectedError as error:
                reads = set(draft.reads)
                journal(draft, rejection_of(error, [write]), report=False)
                draft.reads = reads  # The other writes still rely on them.
        draft.exclusive(guards.FACTS)
        draft.events.append(FactsClaimed())
        return True

    return (yield from memory.decide(take_claim)).value and (yield from memory.decide(commit)).value


def _writeback(session: SessionOps, draft: Draft) -> Writeback:
    return Writeback(draft, session.context.counter, session.context.pin_quota, may_pin=False)


def _still_holds(pages: Pages, source: _Source) -> bool:
    """Tell whether the messages are still visible, unread and as the model saw them."""
    unread = _unread(pages.draft.table).between(1, source.covers.last)
    if unread != source.covers or pages.stored.remember != source.drawn.group:
        return False
    return _said(pages, unread)[0] == source.said


def _withdraw(session: SessionOps, draft: Draft, visible: Visible) -> None:
    """Archive the facts that cite a message which is now hidden."""
    transcript = visible["session"].table.transcript
    for page, row in current_facts(draft.table.memory, transcript.remember or "").items():
        if any(each not in transcript.visible for each in cited_by(row.head, session.scope.id)):
            _writeback(session, draft).apply([_write(session, "archive", page, row.version)])


def _record(pages: Pages, source: _Source | None) -> None:
    """Commit how far the session has been read, and which of its messages are cited."""
    progress, group = pages.draft.table.memory.facts_drawn, pages.stored.remember
    if group is None or (source and not _still_holds(pages, source)):
        return
    rows = current_facts(pages.memory["user"].table, group).values()
    cited = {page for row in rows for page in cited_by(row.head, pages.settings.session)}
    through = source.covers.last if source else progress.through if progress else 0
    pages.draft.exclusive(guards.FACTS)
    pages.changes.emit(FactsDrawn(through=through, cited=tuple(sorted(cited))))
