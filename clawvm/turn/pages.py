"""A session's pages with their text, as one decision sees them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clawvm.core import events, guards
from clawvm.core.draft import Draft
from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Block, Edit, Footprint
from clawvm.core.pages import ERASED, ScopeKind, message_number
from clawvm.formats import get_format
from clawvm.formats.base import Json, View
from clawvm.formats.messages import History, Message
from clawvm.formats.plain import valid_text, valid_unicode
from clawvm.memory.contents import Contents, as_text
from clawvm.notes.extract.page import Notes
from clawvm.text.lines import spell_call
from clawvm.turn import refs
from clawvm.turn.quotes import Quote, Template, fill, quotes_in, split_name
from clawvm.turn.settings import Settings


@dataclass(slots=True, repr=False)
class SessionCache:
    """What makes a warm turn cost only its new text."""

    others: Sequence[object] = ()
    last_input: History = field(default_factory=History)
    last_input_became: Any = None
    """The branch, system version and cache marks that `last_input` was stored as."""
    last_tools: Any = None
    messages: dict[int, Message] = field(default_factory=dict)
    notes: dict[int, Notes] = field(default_factory=dict)
    summaries_read: set[int] = field(default_factory=set)
    fingerprints: dict[int, str | None] = field(default_factory=dict)
    slots: dict[str, tuple[int, Any]] = field(default_factory=dict)
    surroundings: tuple[Any, ...] = ()
    blocks: Sequence[Block] = ()
    rendered: Sequence[Message] = ()
    renderings: dict[str, Any] = field(default_factory=dict)
    sent: dict[str, Any] = field(default_factory=dict)
    edited: set[tuple[int, str]] = field(default_factory=set)
    """Pages, each with the fingerprint of an edited form that the harness sent back."""


def readable(view: View) -> str:
    """All of a message as the text that `memory_read` returns. Stored quotes index into it."""
    calls = [valid_text(spell_call(call.name, call.arguments)) for call in view.calls]
    return "\n".join(filter(None, (view.text, view.unknown_blocks, *calls)))


class Pages:
    def __init__(self, drafts: Sequence[Draft], settings: Settings) -> None:
        self.draft, self.settings = drafts[0], settings
        self.stored = self.draft.table.transcript
        self.format = (
            get_format(self.stored.opened.format) if self.stored.opened else settings.format
        )
        self.count = settings.counter
        settings.require_owner(self.stored)
        self.transcript = self.stored.draft()
        self.drafts: dict[ScopeKind, Draft] = dict(zip(settings.scopes, drafts, strict=True))
        self.memory = {scope: Contents(draft) for scope, draft in self.drafts.items()}
        self.seen = {s: at for s, each in self.memory.items() if (at := each.table.changed_at)}
        self.cache = self.draft.caches.of(SessionCache)
        # What is cached here may quote the other scopes, so it lapses when their caches do.
        others = [draft.caches.identity for draft in drafts[1:]]
        if self.cache.others != others:
            self.cache = self.draft.caches[SessionCache] = SessionCache(others)
        self._added: dict[int, Message] = {}
        self._added_fingerprints: dict[int, str] = {}
        self._recounting = False

    def require_format(self) -> None:
        """For whatever takes or makes messages. The rest reads a session in any format."""
        if self.format is not self.settings.format:
            raise InvalidInputError(
                f"Session {self.settings.session!r} holds {self.format.name} messages. Open it "
                f"with format={self.format.name!r}, or use another session id."
            )

    def open(self) -> None:
        """Anything written to a session makes it its user's."""
        if not self.transcript.opened:
            user, parent = self.settings.user, self.settings.parent
            self._emit(events.SessionOpened(user=user, format=self.format.name, parent=parent))
            self.draft.exclusive(guards.TRANSCRIPT)

    def emit(self, event: events.Event) -> None:
        self.open()
        self._emit(event)

    def change(self, event: events.Event) -> None:
        """Emit an event that only holds if no other replica has changed the transcript."""
        if guards.TRANSCRIPT not in self.draft.writes:
            self.open()
            self.draft.exclusive(guards.TRANSCRIPT)
        self._emit(event)

    def add(self, row: events.MessageAdded, message: Message, template: Template | None) -> None:
        self.change(row)
        if not self._added:
            self.draft.when_settled.append(self._keep_added)
        self._added[row.page] = message
        self._added_fingerprints[row.page] = message.fingerprint
        self.draft.put(refs.fingerprint(row.page), message.fingerprint)
        if template is None:
            self.draft.put(refs.original(row.page), message.original)
        else:
            stored = [self.format.rewritten(message.original, ""), template]
            self.draft.put(refs.original(row.page), stored)
            self._added[row.page] = Message(self.format, self._original(stored))

    def prefetch(self, pages: Iterable[int]) -> None:
        """Ask for these pages' text in one round trip."""
        cached, added = self.cache.messages, self._added
        missing = [refs.original(n) for n in pages if n not in cached and n not in added]
        if missing:
            self.draft.require(missing)
            stored = map(self.draft.text, missing)
            self.prefetch_quoted(each[1] for each in stored if isinstance(each, list))

    def prefetch_quoted(self, templates: Iterable[Template]) -> None:
        quotes = [quote for template in templates for quote in quotes_in(template)]
        if not quotes:
            return
        if pages := [page for quote in quotes if (page := message_number(quote.page))]:
            self.prefetch(pages)
        named = [split_name(quote.page) for quote in quotes if quote.revision]
        for scope in {scope for scope, _ in named}:
            self.memory[scope].prefetch(page for each, page in named if each == scope)

    def quotes(self, page: int) -> bool:
        """Whether it is a result of one of our tools, stored as references."""
        row = self.transcript.rows.get(page)
        return row.quotes if row else isinstance(self.draft.text(refs.original(page)), list)

    def outgoing(self, page: int) -> Json:
        """Without caching it, for a pass over many pages."""
        return self.format.outgoing(valid_unicode(self.original(page)))[0]

    def message(self, page: int) -> Message:
        message = self._added.get(page) or self.cache.messages.get(page)
        if message is None:
            message = self.cache.messages[page] = Message(self.format, self.original(page))
        return message

    def original(self, page: int) -> Json:
        """The message as it was given. Not the caller's to keep: it may be cached."""
        if message := self._added.get(page) or self.cache.messages.get(page):
            return message.original
        return self._original(self.draft.text(refs.original(page)))

    def fingerprints(self, pages: Sequence[int]) -> list[str | None]:
        """None for a page that was erased."""
        known = self.cache.fingerprints
        if missing := [page for page in pages if page not in known]:
            self.draft.require(map(refs.fingerprint, missing))
            known.update((page, self.draft.text(refs.fingerprint(page))) for page in missing)
        return [known[page] for page in pages]

    def load(self, row: events.MessageAdded, edit: Edit | None = None) -> Footprint:
        rewritten = row.page in self.stored.erased or row.page in self.stored.erased_in_part
        if row.counter == self.count.name and not (row.quotes or rewritten):
            return (edit and row.unsigned) or row.load
        if row.counter != self.count.name and not self._recounting:
            self.prefetch(self.transcript.working_set())
            self._recounting = True
        return self.edited(row.page, edit).load(self.count)

    def edited(self, page: int, edit: Edit | None) -> Message:
        return self.message(page).edited(self.format, edit) if edit else self.message(page)

    def fill(self, template: Template) -> str:
        return fill(template, self._quoted)

    def _quoted(self, quote: Quote) -> str | None:
        if page := message_number(quote.page):
            return None if page in self.stored.erased else readable(self.message(page).view)
        scope, name = split_name(quote.page)
        contents = self.memory[scope]
        row = contents.table.rows.get(name)
        version = row.version_of(quote.revision) if row else 0
        # No version has it: it is a short form, or it was erased and is no longer there.
        content = contents.get(name, version) if version else contents.draft.text(quote.revision)
        return None if content is None else as_text(content)

    def _original(self, stored: Any) -> Json:
        if stored is None:
            return self.format.bare(View("user", ERASED))
        if isinstance(stored, list):
            return self.format.rewritten(stored[0], self.fill(stored[1]))
        original: Json = stored
        return original

    def _emit(self, event: events.Event) -> None:
        self.draft.events.append(event)
        self.transcript.apply(event, 0)

    def _keep_added(self) -> None:
        self.cache.messages.update(self._added)
        self.cache.fingerprints.update(self._added_fingerprints)
