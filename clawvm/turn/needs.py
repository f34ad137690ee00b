"""Works out from the page tables what text a decision will read, so that it is fetched at once.

This is only a forecast. Text that it leaves out is fetched when the decision misses it, and the
decision runs again. Some text names other text, so the forecast is made again after each fetch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile

from clawvm.core.draft import Draft
from clawvm.core.layout import Footprint, Part, total
from clawvm.core.pages import ScopeKind, message_number
from clawvm.core.spans import Span
from clawvm.core.texts import fingerprint
from clawvm.formats.messages import History, Message
from clawvm.turn import refs
from clawvm.turn.caches import SessionCaches
from clawvm.turn.extracts import is_quotable, unread_extracts
from clawvm.turn.ingest.echoes import rules_at_the_end
from clawvm.turn.ingest.history import leading_system
from clawvm.turn.ingest.pairing import may_be_ours
from clawvm.turn.ingest.recent_calls import unread_calls
from clawvm.turn.layout.demand import is_failure
from clawvm.turn.layout.extend import BUDGET_GROWTH
from clawvm.turn.layout.memory_renderings import has_recent_pages, is_fetched
from clawvm.turn.layout.page_in import leaves_out
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Template, quotes_in
from clawvm.turn.render.last_request import LastRequest
from clawvm.turn.settings import Settings
from clawvm.turn.slots import Slots
from clawvm.turn.tagged import Excerpt, read_quoting, read_rendering

# How many messages a harness that keeps its request may add to it, and still be foreseen.
_MOST_ADDED = 64


class Forecast:
    """Collects references to text that this process has not cached, for each scope."""

    def __init__(self, drafts: Sequence[Draft], settings: Settings) -> None:
        self.pages = Pages(drafts, settings)
        self.refs: dict[ScopeKind, set[str]] = {scope: set() for scope in settings.scopes}
        self.in_session, self._fetched = self.refs["session"], drafts[0].fetched

    def by_scope(self) -> list[set[str]]:
        return list(self.refs.values())

    def add_originals(self, numbers: Iterable[int]) -> None:
        """Add messages, and what those that are results of our tools quote."""
        for page in numbers:
            if self.pages.has_cached(page) or (ref := refs.original(page)) in self.in_session:
                continue
            self.in_session.add(ref)
            if quoting := read_quoting(self._fetched.get(ref)):
                self.add_quoted(quoting.template)

    def add_memory(self, scope: ScopeKind, page: str) -> None:
        """Add a memory page as a request may show it. A very large one is only pointed to."""
        contents = self.pages.memory[scope]
        row = contents.table.rows[page]
        unread = contents.unread(page) if is_fetched(row) else []
        self.refs[scope].update(unread)
        if row.head.structured and (unread or not is_fetched(row)):
            self.refs[scope].add(row.head.structured)

    def add_rendering(self, part: Part, *, in_note: bool) -> None:
        """Add a rendering, and the pages that it takes its text from."""
        self.in_session.add(part.ref)
        stored = read_rendering(self._fetched.get(part.ref), in_note=in_note)
        if isinstance(stored, list):
            self.add_quoted(stored)
        elif isinstance(stored, Excerpt):
            self.add_originals(filter(None, [message_number(part.page)]))

    def add_answer(self, result: Message) -> None:
        """Add the template behind what may be a result of one of our tools."""
        self.in_session.add(ref := refs.answered(fingerprint(result.view.text)))
        if answer := self._fetched.get(ref):
            self.add_quoted(answer["template"])
            self.add_originals(filter(None, [answer.get("attaches")]))

    def add_quoted(self, template: Template) -> None:
        self.add_spans(quote.span for quote in quotes_in(template))

    def add_spans(self, spans: Iterable[Span]) -> None:
        for span in spans:
            if span.scope == "history":
                self.add_originals(filter(None, [span.message]))
                continue
            if span.scope == "remembered":
                self.in_session.add(span.revision)
                continue
            contents, wanted = self.pages.memory[span.scope], self.refs[span.scope]
            wanted.update(contents.unread_for(span))
            wanted.update(contents.unread(span.page) if contents.table.live(span.page) else ())


def for_turn(
    settings: Settings,
    history: History | None,
    unindexed: Callable[[Pages], Iterable[int]],
    drafts: Sequence[Draft],
    routine: bool,
) -> Sequence[set[str]]:
    """List what `take_turn` will read. A `routine` turn after this process's own lacks nothing.

    `unindexed` lists the messages that a search would have to read.
    """
    table, last = drafts[0].table, SessionCaches.among(drafts).of(LastRequest)
    blocks = table.transcript.blocks
    rendered = bool(blocks) and last.blocks == blocks
    if (routine and rendered) or table.memory.stages:
        return ()
    forecast = Forecast(drafts, settings)
    pages, stored = forecast.pages, forecast.pages.stored
    given = history.messages if history and history.originals else ()
    new = _new_messages(pages, given)
    repacks = _will_repack(pages, new)

    forecast.in_session.update(Slots(pages).unread())
    if given:
        unknown = (page for page in stored.branch if not pages.has_fingerprint(page))
        forecast.in_session.update(map(refs.fingerprint, unknown))
        _add_arrivals(forecast, new)
    if blocks and not rendered:
        _add_last_request(forecast, last)
        system = leading_system(given)
        rules = (each for m in system for _, each in rules_at_the_end(pages.format, m))
        ours = chain(system, rules, given[-len(blocks) - _MOST_ADDED :])
        forecast.in_session.update(refs.sent(message.fingerprint) for message in ours)
    forecast.add_originals(stored.visible.after(stored.laid_out_through))
    forecast.add_originals(row.page for row in stored.floors())
    forecast.add_originals(filter(None, [stored.ask]))
    if repacks:
        _add_working_set(forecast)

    asks = stored.ask > stored.laid_out_through or any(m.view.role == "user" for m in new)
    if (repacks or leaves_out(blocks)) and _has_demand(forecast, new):
        forecast.in_session.update(map(refs.original, unindexed(pages)))
    chooses = repacks or asks or not stored.turn or stored.turn.seen != pages.seen
    for scope, contents in pages.memory.items():
        unread = chooses and not has_recent_pages(contents)
        recent = (page for page, _ in contents.table.recent()) if unread else ()
        for page in chain(contents.table.pinned, recent):
            forecast.add_memory(scope, page)
    return forecast.by_scope()


def for_append(
    settings: Settings, messages: Sequence[Message], drafts: Sequence[Draft], routine: bool
) -> Sequence[set[str]]:
    """List what `ingest_appended` will read."""
    if routine:
        return ()
    forecast = Forecast(drafts, settings)
    _add_arrivals(forecast, messages)
    return forecast.by_scope()


def _new_messages(pages: Pages, given: Sequence[Message]) -> Sequence[Message]:
    """Guess which messages are new: those past the stored ones, and all from the last reply on."""
    replies = (at for at in reversed(range(len(given))) if given[at].view.role == "assistant")
    stored = len(leading_system(given)) + len(pages.stored.branch)
    return given[min(stored, next(replies, stored)) :]


def _will_repack(pages: Pages, new: Sequence[Message]) -> bool:
    """Guess whether the turn repacks, from what the last request left free."""
    stored, turn = pages.stored, pages.stored.turn
    if not stored.branch.runs:
        return False  # No stored page is there to be read.
    limit = pages.settings.limits(stored)
    if stored.must_repack or (turn and turn.counter != pages.count.name):
        return True
    used = Footprint()
    if turn:
        grown = limit.tokens > stored.packed_for * BUDGET_GROWTH + turn.withheld
        if grown and stored.repacked_through:
            return True
        used = stored.load._replace(tokens=turn.tokens - turn.correction + turn.withheld)
    pending = map(stored.row, stored.visible.after(stored.laid_out_through))
    added = [(row.role, row.load) for row in pending]
    added += ((message.view.role, message.footprint(pages.count)) for message in new)
    # A result that would take more than half the room is shrunk, which needs no repack.
    most = (turn.room if turn else limit.tokens) // 2
    loads = (
        load._replace(tokens=min(load.tokens, most)) if role == "tool" else load
        for role, load in added
    )
    return not used.plus(total(loads)).within(limit)


def _has_demand(forecast: Forecast, new: Sequence[Message]) -> bool:
    """Guess whether the turn ends in a request or a failure, and so searches what is paged out."""
    pages, stored = forecast.pages, forecast.pages.stored
    pending = reversed(stored.visible.after(stored.laid_out_through))
    read = (p for p in pending if pages.has_cached(p) or refs.original(p) in pages.draft.fetched)
    plain = (pages.message(page) for page in read if not stored.row(page).quotes)
    views = (message.view for message in chain(reversed(new), plain))
    unanswered = takewhile(lambda view: view.role != "assistant", views)
    return any(view.role == "user" or is_failure(view) for view in unanswered)


def _add_arrivals(forecast: Forecast, messages: Sequence[Message]) -> None:
    """Add what it takes to pair new results with their calls, and to recognise our own."""
    if not messages:
        return
    stored = forecast.pages.stored
    forecast.in_session.update(unread_calls(forecast.pages))
    tools: dict[str | None, str] = {}
    if last := stored.visible.last:
        head = stored.row(stored.row(last).unit)
        tools.update(head.calls)
        # A result is paired with the stored call, and a reply may continue the stored one.
        role = messages[0].view.role
        if head.role == "assistant" and (role == "tool" or (role, last) == (head.role, head.page)):
            forecast.add_originals([head.page])
    for message in messages:
        view = message.view
        tools.update((call.id, call.name) for call in view.calls)
        if may_be_ours(tools.get(view.answers, ""), view):
            forecast.add_answer(message)


def _add_last_request(forecast: Forecast, known: LastRequest) -> None:
    for block in forecast.pages.stored.blocks:
        for part in block.parts:
            if not part.ref:
                forecast.add_originals(filter(None, [message_number(part.page)]))
            elif part.ref not in known.renderings:
                forecast.add_rendering(part, in_note=block.kind == "digest")


def _add_working_set(forecast: Forecast) -> None:
    """Add what a repack chooses among. A large page is read only if no worker made its extract."""
    pages, stored = forecast.pages, forecast.pages.stored
    unread = set(unread_extracts(pages))
    forecast.in_session.update(unread)
    for row in (stored.row(page) for page in stored.working_set() if page > stored.hidden_through):
        notes = refs.notes(row.page)
        if is_quotable(row) or (notes in unread and not pages.draft.fetched.get(notes, True)):
            forecast.add_originals((row.page, row.unit))
