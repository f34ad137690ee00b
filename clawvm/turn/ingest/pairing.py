"""Makes the page-table rows of new messages, pairing each result with its call."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence

from clawvm.core import events
from clawvm.core.layout import Edit, Footprint
from clawvm.formats.base import View
from clawvm.formats.messages import Message
from clawvm.harnesses import is_withheld, loads_skill, remarks_in
from clawvm.turn.ingest.open_ids import OpenIds
from clawvm.turn.ingest.recent_calls import RecentCalls
from clawvm.turn.instructions import instructions_with
from clawvm.turn.markers import REUSED
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages

_REUSED_OPENING = REUSED.partition("{")[0]


def may_be_ours(tool: str, result: View) -> bool:
    """Tell whether ClawVM may have written this result. Only its fingerprint can confirm it."""
    return tool in OWN_TOOL_NAMES or (bool(tool) and result.text.startswith(_REUSED_OPENING))


class Pairing:
    """A matcher of new results to the calls that they answer.

    Call ids are reused, even within one reply, so a result answers only its own unit's calls,
    or else an async call that is still open.
    """

    def __init__(self, pages: Pages, recent_calls: RecentCalls) -> None:
        self._pages, self._recent_calls = pages, recent_calls
        self._made: dict[int, Message] = {}
        self._pinned: set[str] | None = None
        self._unit = self._stale_through = 0
        self._calls: Sequence[tuple[str, str]] = ()
        self._waiting: dict[str, deque[int]] = {}
        self._open_ids = OpenIds(pages.transcript)

    def rows(self, messages: Sequence[Message]) -> list[events.MessageAdded]:
        """Return a row for each message, numbered from the session's next page."""
        transcript = self._pages.transcript
        if messages[0].view.role in ("tool", "system") and (last := transcript.visible.last):
            head, *members = transcript.unit_of(last)
            self._open_unit(head.page, head.calls, {member.answers for member in members})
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
        answers, tool, earlier, skill = None, "", {}, False
        self._made[page] = message
        if view.answers in self._waiting:
            answers = self._waiting[view.answers].popleft()
            if not self._waiting[view.answers]:
                del self._waiting[view.answers]
            tool = self._calls[answers][1]
            if not may_be_ours(tool, view):
                head = self._made.get(self._unit) or self._pages.message(self._unit)
                call, fresh = head.view.calls[answers], page > self._stale_through
                earlier = self._recent_calls.record(page, call, view, fresh=fresh)
                skill = loads_skill(call, view)
        elif not self._waiting or view.role in ("user", "assistant"):
            self._open_unit(page, calls, set())
        late, named = "", [self._open_ids.head(program) for program in view.programs]
        if view.answers is not None and answers is None:
            caller = self._open_ids.head(view.answers)
            if caller and view.answers in (tools := dict(caller.calls)):
                late, named, tool = view.answers, [caller], tools[view.answers]
        policy = settings.tool_policies.get(tool)
        row = events.MessageAdded(
            page=page,
            role=view.role,
            load=self._pages.measure(message),
            unit=self._unit,
            counter=settings.counter.name,
            calls=calls,
            answers=answers,
            tool=tool,
            repeats=earlier.get("repeats", 0),
            refetches=earlier.get("refetches", 0),
            resolver=bool(policy and policy.resolver),
            pinned=view.role == "system"
            or bool(policy and policy.pinned and self._is_first_copy(view)),
            unsigned=self._unsigned(message) if view.thinking else None,
            aside=view.aside,
            skill=skill,
            withheld=answers is not None and is_withheld(view),
            opens=(*view.programs, *(call.id for call in view.calls if call.is_async)),
            needs=tuple(head.page for head in named if head),
            late=late,
            unmarked=self._pages.format.refuses_mark(message.outgoing),
        )
        if view.role == "user":
            self._read_remarks(row, message)
        if view.unknown_blocks and (format := self._pages.format).has_summary(message.outgoing):
            row.summary = "hides" if format.summary_hides_earlier else "adds"
            spoken = "".join([view.text, *(call.arguments for call in view.calls)])
            row.least = row.load.minus(Footprint(self._pages.count(spoken), len(spoken)))
        if skill and row.load.tokens > settings.limits(self._pages.transcript).tokens // 4:
            row.skill = False  # It was only read as a file, which must not fail a turn.
        row.pinned = bool(row.pinned or row.skill or row.rules or row.summary)
        self._open_ids.add(row)
        return row

    def _read_remarks(self, row: events.MessageAdded, message: Message) -> None:
        """Note in a user message's row what its harness says in it."""
        format = self._pages.format
        if not any(remarks := remarks_in(format, message)):
            return
        row.aside = row.aside or all(remarks)
        row.rules = "rules" in remarks
        row.skill = "skill" in remarks and not row.rules
        row.least = self._pages.measure(instructions_with(format, message))

    def _unsigned(self, message: Message) -> Footprint:
        return self._pages.measure(message.edited(self._pages.format, Edit(unsigned=True)))

    def _is_first_copy(self, view: View) -> bool:
        """Tell whether no pinned result has this text yet.

        A skill that is loaded again and again needs only one pinned copy.
        """
        if self._pinned is None:
            pinned = [row.page for row in self._pages.transcript.floors() if row.role == "tool"]
            self._pages.prefetch(pinned)
            self._pinned = {self._pages.message(page).view.text for page in pinned}
        repeated = view.text in self._pinned and not (view.media or view.unknown_blocks)
        self._pinned.add(view.text)
        return not repeated

    def _open_unit(
        self, page: int, calls: Sequence[tuple[str, str]], answered: set[int | None]
    ) -> None:
        waiting: dict[str, deque[int]] = defaultdict(deque)
        for index, (call_id, _) in enumerate(calls):
            if index not in answered:
                waiting[call_id].append(index)
        self._unit, self._calls, self._waiting = page, calls, dict(waiting)
