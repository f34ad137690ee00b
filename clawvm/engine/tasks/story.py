"""The task that has a model write the story so far. No request changes before the next repack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from clawvm.core import guards
from clawvm.core.events import MessageAdded, StoryWritten
from clawvm.core.pages import range_id
from clawvm.core.table import PageTable
from clawvm.core.texts import encode_text
from clawvm.core.transcript import Transcript
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.engine.tasks.model import Model, ask
from clawvm.engine.tasks.pending import pending_pages
from clawvm.engine.tracing.tasks import traced_summary
from clawvm.notes.extract.source import uncounted
from clawvm.notes.faithfulness import is_fit_story
from clawvm.notes.story import Story, instructions, source_text
from clawvm.store.effects import Op
from clawvm.turn import refs
from clawvm.turn.extracts import make_extract, read_story
from clawvm.turn.pages import Pages

# As shares of the budget. A note holds about two steps of the agent's prose: the newest stays word
# for word, and the story moves on when there is a whole step before that.
_STEP = 0.1
_TAIL = 0.2  # More than a repack keeps whole.
_STORY = 0.06
_MOST_STORY_TOKENS = 800
_MOST_SOURCE_TOKENS = 12_000
_MOST_DOUBLINGS = 3
_BYTES_PER_TOKEN = 4


class _Source(NamedTuple):
    """What the model is given: the earlier story, if there is one, and the pages after it."""

    covers: range
    pages: Sequence[int]
    text: str
    most_tokens: int


class StoryTask(Task):
    """Each run asks for one story, so sessions take turns at a slow model."""

    name = "story"
    sessions_per_job = 1

    def __init__(self, model: Model) -> None:
        self._model = model

    def is_due(self, table: PageTable) -> bool:
        return bool(_untold(table.transcript, lambda row: row.load.tokens))

    def run(self, session: SessionOps) -> Op[float | None]:
        if not (source := (yield from session.decide(_next_source))):
            return None
        name = range_id(source.covers[0], source.covers[-1])
        yield from traced_summary(session, name, self._write(session, source))
        return 0

    def _write(self, session: SessionOps, source: _Source) -> Op[None]:
        story = yield from ask(self._model, instructions(source.most_tokens), source.text)
        yield from session.decide(lambda pages: _store(pages, source, story))


def _candidates(transcript: Transcript) -> list[MessageAdded]:
    """List the pages after the story that a note could show, but for results of hidden calls."""
    after = max(transcript.hidden_through, transcript.summarised_at - 1)
    rows = pending_pages(transcript, story.last if (story := transcript.story) else after)
    return [row for row in rows if row.role != "system" and row.unit > after]


def _untold(transcript: Transcript, prose: Callable[[MessageAdded], int]) -> list[MessageAdded]:
    """List the pages that the story should take in now. `prose` gives the tokens of a reply's."""
    if not transcript.turn:
        return []
    rows, budget = _candidates(transcript), transcript.turn.budget
    said = {row.page: prose(row) for row in rows if row.role == "assistant"}
    if refusals := transcript.story_refusals:
        since = sum(tokens for page, tokens in said.items() if page > transcript.story_refused_at)
        if since < budget * _STEP * 2 ** min(refusals - 1, _MOST_DOUBLINGS):
            return []
    kept_prose = kept = 0
    while rows and (kept_prose < budget * _STEP or kept < budget * _TAIL):
        unit = rows[-1].unit
        while rows and rows[-1].unit == unit:
            row = rows.pop()
            kept_prose, kept = kept_prose + said.get(row.page, 0), kept + row.load.tokens
    return rows if sum(said.values()) - kept_prose >= budget * _STEP else []


def _next_source(pages: Pages) -> _Source | None:
    """Gather the oldest untold pages. A long backlog takes several stories, each from the last."""
    transcript = pages.stored
    pages.prefetch(row.page for row in _candidates(transcript) if row.role == "assistant")

    def prose(row: MessageAdded) -> int:
        """Estimate it, as this runs after most writes. Calls and thinking are no prose."""
        size = len(encode_text(pages.message(row.page).view.text))
        return min(row.load.tokens, size // _BYTES_PER_TOKEN)

    if not (transcript.turn and (rows := _untold(transcript, prose))):
        return None
    pages.prefetch(page for row in rows for page in (row.page, row.unit))
    taken: list[int] = []
    tokens = 0
    for _, unit in groupby(rows, attrgetter("unit")):
        numbers = [row.page for row in unit]
        tokens += pages.count(_text_of(pages, None, numbers))
        if taken and tokens > _MOST_SOURCE_TOKENS:
            break
        taken += numbers
    earlier = read_story(pages)
    covers = range(earlier.pages[0] if earlier else taken[0], taken[-1] + 1)
    most_tokens = min(_MOST_STORY_TOKENS, int(transcript.turn.budget * _STORY))
    return _Source(covers, taken, _text_of(pages, earlier, taken), most_tokens)


def _text_of(pages: Pages, earlier: Story | None, numbers: Sequence[int]) -> str:
    texts: list[str] = [earlier.paragraph.text] if earlier else []
    for row in map(pages.stored.row, numbers):
        extract = make_extract(pages, row, uncounted if row.role == "tool" else pages.count)
        texts.append(source_text(row.page, extract))
    return "".join(texts)


def _store(pages: Pages, source: _Source, story: str) -> None:
    """Commit a story or its refusal, unless what the model was given no longer holds."""
    if not _still_holds(pages, source):
        return
    is_short = pages.count(story) <= source.most_tokens
    used = is_short and is_fit_story(story, source.text, source.covers)
    event = StoryWritten(first=source.covers[0], last=source.covers[-1], used=used)
    if used:
        pages.draft.put(refs.story(event), story)
    pages.draft.exclusive(guards.STORY)
    pages.draft.reads.add(guards.ERASURE)
    pages.changes.emit(event)


def _still_holds(pages: Pages, source: _Source) -> bool:
    transcript, covers = pages.stored, source.covers
    if not transcript.shows(covers[0], covers[-1]) or transcript.erased.intersection(source.pages):
        return False
    # Reading it again notices a redacted call, another worker's story, and a session whose id was
    # used again.
    pages.prefetch(page for each in source.pages for page in (each, transcript.row(each).unit))
    return _text_of(pages, read_story(pages), source.pages) == source.text
