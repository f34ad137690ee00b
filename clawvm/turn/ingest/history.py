"""Stores what is new in a request: its history, its system text and its tools."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from clawvm.core import events
from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import CacheMark
from clawvm.formats.base import APART, OURS
from clawvm.formats.messages import MAX_MARKS, History, Message, is_one_exchange, require_at_most
from clawvm.turn.ingest import resets
from clawvm.turn.ingest.adding import add_messages
from clawvm.turn.ingest.align import align
from clawvm.turn.ingest.echoes import without_our_rules
from clawvm.turn.ingest.erased_copies import erased_among, mark_erased
from clawvm.turn.ingest.last_input import LastInput
from clawvm.turn.ingest.trailer import split_trailer
from clawvm.turn.pages import Pages
from clawvm.turn.render.cache_marks import without_echoes
from clawvm.turn.slots import Slots, Tools

_MARKED_PAGES = 600


def ingest(pages: Pages, slots: Slots, history: History | None, tools: Tools) -> list[CacheMark]:
    """Store a turn's input, and return the caller's cache marks.

    With no messages in `history`, the stored ones are used.
    """
    pages.require_format()
    pages.given_tools = tools.outgoing
    if history and history.originals:
        trailer, answered = None, pages.settings.answered_trailer
        if answered:
            trailer = slots.trailer(answered[0])
        else:
            history, trailer = split_trailer(pages, slots, history)
        if marks := [*tools.marks, *ingest_history(pages, slots, history)]:
            require_at_most(MAX_MARKS, len(marks), "cache marks")
            marks = without_echoes(pages, slots, marks)
        slots.set_trailer(trailer)
    else:
        marks = [*tools.marks, *_held_marks(pages, slots, history)]
    if not pages.transcript.branch.runs and not slots.system():
        raise InvalidInputError("There are no messages. Pass some, or append() them first.")
    slots.set_tools(tools)
    pages.caches.of(LastInput).tools = tools
    return marks


def ingest_history(pages: Pages, slots: Slots, history: History) -> list[CacheMark]:
    """Make the stored history equal to this one. Returns the cache marks that it carries."""
    last = pages.caches.of(LastInput)
    marks = _ingest_continuation(pages, slots, history, last)
    if marks is None:
        marks = _ingest_any(pages, slots, history)
    became = pages.transcript.branch, slots.version("system"), marks

    def remember() -> None:
        last.history, last.became = history, became

    pages.draft.when_settled.append(remember)
    return marks


def _ingest_continuation(
    pages: Pages, slots: Slots, history: History, last: LastInput
) -> list[CacheMark] | None:
    """Ingest the last input with more after it, looking at nothing old. None for any other."""
    transcript = pages.transcript
    if not history.repeats or history.repeats is not last.history.messages:
        return None
    branch, system, marks = last.became
    if (branch, system) != (transcript.branch, slots.version("system")) or not branch.runs:
        return None
    if transcript.echo_after == branch.last or transcript.must_repack:
        return None
    new = history.messages[len(history.repeats) :]
    if (transcript.hidden.runs or transcript.erased) and not is_one_exchange(new):
        return None
    marked = cache_marks(list(enumerate(new, transcript.next_page)))
    add_messages(pages, new)
    return [*marks, *marked]


def _ingest_any(pages: Pages, slots: Slots, given: History) -> list[CacheMark]:
    messages = given.messages
    system = leading_system(messages)
    body = messages[len(system) :]
    if pages.stored.turn and not slots.holds(system):
        system = without_our_rules(pages, system)
    transcript = pages.transcript
    kept, history, echoes, resumes_after = align(pages, system, body, given.may_slide)
    if resumes_after:
        system = _system_of_a_window(pages, slots, system, resumes_after)
    slots.set_system(system)

    anew = resets.count_new_opening(pages, kept) if len(kept) == len(history) else 0
    kept = kept[: len(kept) - anew]
    pages.prefetch(each for each in history[len(kept) :] if isinstance(each, int))
    new = [pages.message(m) if isinstance(m, int) else m for m in history[len(kept) :]]
    erased = erased_among(pages, kept, new)
    still_hidden = 0 if anew else resets.still_hidden(pages, kept, new)

    if len(kept) < len(transcript.branch):
        ask = next((page for page in reversed(kept) if transcript.row(page).is_ask), 0)
        pages.changes.emit_exclusive(events.Branched(after=kept[-1] if kept else 0, ask=ask))
    first_new = transcript.next_page
    add_messages(
        pages, [pages.message(erased[at]) if at in erased else m for at, m in enumerate(new)]
    )
    for at, source in erased.items():
        mark_erased(pages, first_new + at, source, new[at])
    if still_hidden:
        pages.changes.emit_exclusive(
            events.Reset(through=first_new + still_hidden - 1, resent=True)
        )

    marked = [(-1 - index, message) for index, message in enumerate(system)]
    for index, each in enumerate(history):
        if not isinstance(each, int) and each.marks:
            marked.append(
                (kept[index] if index < len(kept) else first_new + index - len(kept), each)
            )
    return cache_marks(
        marked + [(page, each) for page, each in echoes if page in transcript.branch]
    )


def _held_marks(pages: Pages, slots: Slots, given: History | None) -> list[CacheMark]:
    """Return the marks of what was appended for this request, when the history is held here."""
    transcript = pages.transcript
    leading = [*given.system, *slots.system_messages()] if given else slots.system()
    slots.set_system(leading)
    system = cache_marks([(-1 - index, message) for index, message in enumerate(leading)])
    pending = list(transcript.visible.after(transcript.laid_out_through))[-_MARKED_PAGES:]
    if transcript.turn and not pending:
        return [*system, *(mark for mark in transcript.turn.marks if mark.page > 0)]
    pages.prefetch(pending)
    return [*system, *cache_marks([(page, pages.message(page)) for page in pending])]


def _system_of_a_window(
    pages: Pages, slots: Slots, system: list[Message], resumes_after: int
) -> list[Message]:
    """Return the leading system messages for a history that is a sliding window.

    A window may open with later system messages, and may have slid past the leading ones.
    """
    transcript, leading = pages.transcript, list(system)
    for page in reversed(transcript.branch.between(1, resumes_after)):
        if not leading or pages.fingerprints([page]) != [leading[-1].fingerprint]:
            break
        leading.pop()
    if all(message.original.get(OURS) == APART for message in leading):
        leading += slots.system_messages()
    return leading


def ingest_appended(pages: Pages, slots: Slots, messages: Sequence[Message]) -> None:
    """Store messages that the caller appends to the session's history."""
    pages.require_format()
    messages = _with_open_reply(pages, messages)
    system = [] if pages.transcript.branch.runs else leading_system(messages)
    if system:
        slots.set_system([*slots.system(), *system])
    add_messages(pages, messages[len(system) :])


def _with_open_reply(pages: Pages, messages: Sequence[Message]) -> Sequence[Message]:
    """Merge the first message into the last stored reply, if it continues that reply.

    A reply that is appended item by item replaces its page each time, to remain one page.
    """
    transcript, format = pages.transcript, pages.format
    last = transcript.visible.last
    if not (
        last and messages and transcript.row(last).role == messages[0].view.role == "assistant"
    ):
        return messages
    if not (merged := format.merged(pages.original(last), messages[0].original)):
        return messages
    pages.changes.emit_exclusive(
        events.Branched(after=transcript.branch.between(1, last - 1).last, ask=transcript.ask)
    )
    return [Message(format, merged), *messages[1:]]


def cache_marks(marked: Sequence[tuple[int, Message]]) -> list[CacheMark]:
    return [CacheMark(page, *mark) for page, message in marked for mark in message.marks]


def leading_system(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message.view.role == "system", messages))
