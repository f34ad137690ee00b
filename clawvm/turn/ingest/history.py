"""Storing what is new in a history, as typed pages with their calls and results paired."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from clawvm.core import events
from clawvm.core.layout import CacheMark, Edit, Footprint
from clawvm.core.texts import fingerprint
from clawvm.formats.base import APART, OURS, View
from clawvm.formats.messages import History, Message, is_one_exchange, require_message_count
from clawvm.harnesses import is_aside
from clawvm.turn import refs
from clawvm.turn.ingest import resets
from clawvm.turn.ingest.align import align, stands_for
from clawvm.turn.ingest.erased_copies import erased_among, mark_erased
from clawvm.turn.ingest.runs import RunHistory
from clawvm.turn.ingest.write_calls import redact_arrivals
from clawvm.turn.markers import REUSED
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages
from clawvm.turn.slots import Slots

_REUSED_OPENING = REUSED.partition("{")[0]


def ingest_history(pages: Pages, slots: Slots, history: History) -> list[CacheMark]:
    """Make the stored history equal to this one. Returns the cache marks that it carries."""
    marks = _ingest_continuation(pages, slots, history)
    if marks is None:
        marks = _ingest_any(pages, slots, history)
    became = pages.transcript.branch, slots.version("system"), marks

    def remember() -> None:
        pages.cache.last_input, pages.cache.last_input_became = history, became

    pages.draft.when_settled.append(remember)
    return marks


def _ingest_continuation(pages: Pages, slots: Slots, history: History) -> list[CacheMark] | None:
    """The usual turn, which looks at nothing old: the last input again, and then more."""
    cache, transcript = pages.cache, pages.transcript
    if not history.repeats or history.repeats is not cache.last_input.messages:
        return None
    branch, system, marks = cache.last_input_became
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
        system = [m for i, m in enumerate(system) if stands_for(pages, system, i) is None]
    transcript = pages.transcript
    kept, history, echoes, resumes_after = align(pages, system, body, given.may_slide)
    if resumes_after:
        system = _system_of_a_window(pages, slots, system, resumes_after)
    slots.set_system(system)

    anew = resets.opening_anew(pages, kept) if len(kept) == len(history) else 0
    kept = kept[: len(kept) - anew]
    pages.prefetch(each for each in history[len(kept) :] if isinstance(each, int))
    new = [pages.message(m) if isinstance(m, int) else m for m in history[len(kept) :]]
    erased = erased_among(pages, kept, new)
    still_hidden = 0 if anew else resets.still_hidden(pages, kept, new)

    if len(kept) < len(transcript.branch):
        ask = next((page for page in reversed(kept) if transcript.row(page).is_ask), 0)
        pages.change(events.Branched(after=kept[-1] if kept else 0, ask=ask))
    first_new = transcript.next_page
    add_messages(
        pages, [pages.message(erased[at]) if at in erased else m for at, m in enumerate(new)]
    )
    for at, source in erased.items():
        mark_erased(pages, first_new + at, source, new[at])
    if still_hidden:
        pages.change(events.Reset(through=first_new + still_hidden - 1, resent=True))

    marked = [(-1 - index, message) for index, message in enumerate(system)]
    for index, each in enumerate(history):
        if not isinstance(each, int) and each.marks:
            marked.append(
                (kept[index] if index < len(kept) else first_new + index - len(kept), each)
            )
    return cache_marks(
        marked + [(page, each) for page, each in echoes if page in transcript.branch]
    )


def _system_of_a_window(
    pages: Pages, slots: Slots, system: list[Message], resumes_after: int
) -> list[Message]:
    """A window may open with later system messages, and may have slid past the leading ones."""
    transcript, leading = pages.transcript, list(system)
    for page in reversed(transcript.branch.between(1, resumes_after)):
        if not leading or pages.fingerprints([page]) != [leading[-1].fingerprint]:
            break
        leading.pop()
    if all(message.original.get(OURS) == APART for message in leading):
        leading += slots.system_messages()
    return leading


def ingest_appended(pages: Pages, slots: Slots, messages: Sequence[Message]) -> None:
    pages.require_format()
    messages = _with_open_reply(pages, messages)
    system = [] if pages.transcript.branch.runs else leading_system(messages)
    if system:
        slots.set_system([*slots.system(), *system])
    add_messages(pages, messages[len(system) :])


def _with_open_reply(pages: Pages, messages: Sequence[Message]) -> Sequence[Message]:
    """A reply that is appended item by item replaces its page each time, to remain one page."""
    transcript, format = pages.transcript, pages.format
    last = transcript.visible.last
    if not (
        last and messages and transcript.row(last).role == messages[0].view.role == "assistant"
    ):
        return messages
    if not (merged := format.merged(pages.original(last), messages[0].original)):
        return messages
    pages.change(
        events.Branched(after=transcript.branch.between(1, last - 1).last, ask=transcript.ask)
    )
    return [Message(format, merged), *messages[1:]]


def cache_marks(marked: Sequence[tuple[int, Message]]) -> list[CacheMark]:
    return [CacheMark(page, *mark) for page, message in marked for mark in message.marks]


def add_messages(pages: Pages, messages: Sequence[Message]) -> None:
    if not messages:
        return
    require_message_count(len(pages.transcript.branch) + len(messages))
    messages, erasures = redact_arrivals(pages, messages)
    # Before any page is added, so that it indexes only what is committed.
    runs = RunHistory(pages)
    rows = _Pairing(pages, runs).rows(messages)
    # Our own results are stored as references to what they quote.
    answers = {
        row.page: refs.answered(fingerprint(message.view.text))
        for row, message in zip(rows, messages, strict=True)
        if _may_be_ours(row.tool, message.view) and _is_only_text(pages, message)
    }
    found = _own_answers(pages, answers) if answers else {}
    for row, message in zip(rows, messages, strict=True):
        if answer := found.get(row.page):
            row = replace(row, quotes=True, attaches=answer.get("attaches", 0))
        pages.add(row, message, answer["template"] if answer else None)
    for erasure in erasures:
        pages.change(erasure)
    runs.keep_when_settled(rows[-1].page)


def _own_answers(pages: Pages, wanted: dict[int, str]) -> dict[int, Any]:
    pages.draft.require(wanted.values())
    found = {page: answer for page, ref in wanted.items() if (answer := pages.draft.text(ref))}
    pages.prefetch_quoted(answer["template"] for answer in found.values())
    return found


def _may_be_ours(tool: str, result: View) -> bool:
    """Whether to look it up. Only its fingerprint can say that it is."""
    return tool in OWN_TOOL_NAMES or (bool(tool) and result.text.startswith(_REUSED_OPENING))


def _is_only_text(pages: Pages, message: Message) -> bool:
    """Whether the message can be rebuilt exactly from its text."""
    without_text = pages.format.rewritten(message.original, "")
    return pages.format.rewritten(without_text, message.view.text) == message.original


def leading_system(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message.view.role == "system", messages))


class _Pairing:
    """Call ids are reused, even within one reply, so a result answers only its own unit's calls."""

    def __init__(self, pages: Pages, runs: RunHistory) -> None:
        self._pages, self._runs = pages, runs
        self._made: dict[int, Message] = {}
        self._pinned: set[str] | None = None
        self._unit = self._stale_through = 0
        self._calls: Sequence[tuple[str, str]] = ()
        self._waiting: dict[str, deque[int]] = {}

    def rows(self, messages: Sequence[Message]) -> list[events.MessageAdded]:
        transcript = self._pages.transcript
        if messages[0].view.role in ("tool", "system") and (last := transcript.visible.last):
            head, *members = transcript.unit_of(last)
            self._open(head.page, head.calls, {member.answers for member in members})
        # Results that the model has answered already, or that come again after an edit, are old.
        replies = (
            n for n, m in enumerate(messages, transcript.next_page) if m.view.role == "assistant"
        )
        everything = transcript.next_page + len(messages)
        self._stale_through = everything if transcript.branched else max(replies, default=0)
        return [self._row(page, each) for page, each in enumerate(messages, transcript.next_page)]

    def _row(self, page: int, message: Message) -> events.MessageAdded:
        view, settings = message.view, self._pages.settings
        calls = tuple((call.id, call.name) for call in view.calls)
        answers, tool, earlier = None, "", {}
        self._made[page] = message
        if view.answers in self._waiting:
            answers = self._waiting[view.answers].popleft()
            if not self._waiting[view.answers]:
                del self._waiting[view.answers]
            tool = self._calls[answers][1]
            if not _may_be_ours(tool, view):
                head = self._made.get(self._unit) or self._pages.message(self._unit)
                earlier = self._runs.record(
                    page, head.view.calls[answers], view, fresh=page > self._stale_through
                )
        elif not self._waiting or view.role in ("user", "assistant"):
            self._open(page, calls, set())
        policy = settings.tool_policies.get(tool)
        return events.MessageAdded(
            page=page,
            role=view.role,
            load=message.load(settings.counter),
            unit=self._unit,
            counter=settings.counter.name,
            calls=calls,
            answers=answers,
            tool=tool,
            repeats=earlier.get("repeats", 0),
            refetches=earlier.get("refetches", 0),
            resolver=bool(policy and policy.resolver),
            pinned=view.role == "system" or bool(policy and policy.pinned and self._first_of(view)),
            unsigned=self._unsigned(message) if view.thinking else None,
            aside=is_aside(self._pages.format, message),
        )

    def _unsigned(self, message: Message) -> Footprint:
        return message.edited(self._pages.format, Edit(unsigned=True)).load(self._pages.count)

    def _first_of(self, view: View) -> bool:
        """A skill that is loaded again and again needs only one pinned copy."""
        if self._pinned is None:
            pinned = [row.page for row in self._pages.transcript.floors() if row.role == "tool"]
            self._pages.prefetch(pinned)
            self._pinned = {self._pages.message(page).view.text for page in pinned}
        repeated = view.text in self._pinned and not (view.media or view.unknown_blocks)
        self._pinned.add(view.text)
        return not repeated

    def _open(self, page: int, calls: Sequence[tuple[str, str]], answered: set[int | None]) -> None:
        waiting: dict[str, deque[int]] = defaultdict(deque)
        for index, (call_id, _) in enumerate(calls):
            if index not in answered:
                waiting[call_id].append(index)
        self._unit, self._calls, self._waiting = page, calls, dict(waiting)
