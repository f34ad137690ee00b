"""Checks passages of calls and results against what the session has done since.

Lines of a file are dropped if a later call took some of them out, rewrote the file or read it
again. After any other change their label says so. A page too far back to check is labelled as maybe
out of date.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clawvm.core.events import MessageAdded
from clawvm.core.pages import message_id
from clawvm.core.spans import Span
from clawvm.core.transcript import RECENT_PAGES
from clawvm.harnesses import call_facts
from clawvm.notes.extract.page import effects_of
from clawvm.notes.extract.parts import Effects, Passage
from clawvm.notes.extract.source import line_marks
from clawvm.notes.select.files import FileHistory
from clawvm.notes.write.wording import what_changed
from clawvm.text.calls import CallFacts
from clawvm.text.kinds import GUTTER
from clawvm.turn.caches import WindowCache
from clawvm.turn.layout.demand import is_failure
from clawvm.turn.pages import Pages

_TOO_OLD = "may be out of date"


class _Deeds(NamedTuple):
    """The calls that a page makes or answers, and what it does to files."""

    calls: Sequence[CallFacts]
    effects: Effects
    is_empty: bool = False
    """It is a result that lacks what was asked for: a failure, or a withheld read."""


class _DeedsCache(WindowCache):
    def __init__(self) -> None:
        self.by_page: dict[int, _Deeds] = {}

    def trim(self, working_set: set[int]) -> None:
        self.by_page = {page: each for page, each in self.by_page.items() if page in working_set}


def still_true(pages: Pages, texts: dict[Span, str]) -> dict[Span, str]:
    """Return the passages that may be shown, each with the remark that its label needs, if any."""
    transcript = pages.transcript
    by_page: dict[int, list[Span]] = {}
    for span in texts:
        by_page.setdefault(span.message or 0, []).append(span)
    # As for notes, what came after an older page is not read.
    oldest = min(by_page, default=transcript.next_page)
    start = max(transcript.branch.last - RECENT_PAGES, oldest - 1)
    remarks = {span: _TOO_OLD for span in texts if (span.message or 0) <= start}
    rows = [transcript.row(page) for page in reversed(transcript.visible.after(start))]
    rows = [row for row in rows if row.calls or row.answers is not None or row.page in by_page]
    known = pages.caches.of(_DeedsCache).by_page
    pages.prefetch(page for row in rows if row.page not in known for page in (row.page, row.unit))

    files, latest, refused = FileHistory(), dict[int, int](), set[str]()
    for row in rows:
        calls, effects, is_empty = _deeds(pages, row)
        spans, is_result = by_page.get(row.page, []), row.role == "tool"
        paths = _files_shown(calls, is_result=is_result) if spans else []
        again = latest.get(calls[0].checksum, 0) if is_result and calls else 0
        if any(path and (again or files.is_gone(path)) for path in paths):
            spans = []
        if not is_result and refused.intersection(paths):
            spans = []
        shown = " ".join(map(texts.__getitem__, spans))
        later = max(filter(None, (files.later(path, shown) for path in paths)), default=None)
        remark = f"run again in {message_id(again)}" if again else what_changed(later)
        # Its own edits count too: a call shows the lines that it took out.
        files.add(row.page, effects, () if is_result else refused)
        remarks |= {span: remark for span in spans if not _lost_lines(files, paths, texts[span])}
        refused = refused.union(effects.refused) if is_result else set()
        # Only a file's text replaces a file's text.
        if is_result and calls and not (is_empty and calls[0].reads):
            latest.setdefault(calls[0].checksum, row.page)
    return remarks


def _deeds(pages: Pages, row: MessageAdded) -> _Deeds:
    known = pages.caches.of(_DeedsCache).by_page
    if deeds := known.get(row.page):
        return deeds
    view = pages.message(row.page).view
    if row.answers is None:
        calls = [call_facts(call.name, call.arguments) for call in view.calls]
        deeds = _Deeds(calls, effects_of(calls))
    else:
        call = _deeds(pages, pages.transcript.row(row.unit)).calls[row.answers]
        if row.withheld or is_failure(view):
            deeds = _Deeds([call], Effects(refused=[c.path for c in call.changes]), is_empty=True)
        else:
            deeds = _Deeds([call], Effects([call.reads] if call.reads and call.reads_whole else []))
    # The number of a page that is not yet committed may go to another replica's page.
    if row.page < pages.stored.next_page:
        known[row.page] = deeds
    return deeds


def _files_shown(calls: Sequence[CallFacts], *, is_result: bool) -> list[str]:
    """List the files whose lines a page may hold. An empty path stands for unnamed ones."""
    paths = [change.path for call in calls for change in call.changes]
    reading = (call for call in calls if is_result and (call.reads is not None or call.searches))
    return [*paths, *(call.reads or "" for call in reading)]


def _lost_lines(files: FileHistory, paths: Iterable[str], text: str) -> bool:
    """Tell whether an edit took some of these lines out of one of the files."""
    lines = text.split("\n")
    bare = (line[found.end() :] if (found := GUTTER.match(line)) else line[1:] for line in lines)
    marks = line_marks("\n".join([text, *bare]))
    return any(any(files.outdated(Passage(path, 0, 0, text, 0, (), marks))) for path in paths)
