"""Gives a decision its view of a session: the page table, and the pages' text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from clawvm.core import events
from clawvm.core.draft import Draft
from clawvm.core.errors import InvalidInputError
from clawvm.core.layout import Edit, Footprint
from clawvm.core.pages import ERASED, ScopeKind
from clawvm.core.spans import Span
from clawvm.formats import get_format
from clawvm.formats.base import Json, View
from clawvm.formats.messages import Message
from clawvm.formats.plain import valid_text
from clawvm.memory.contents import Contents, as_text
from clawvm.text.lines import spell_call
from clawvm.turn import refs
from clawvm.turn.caches import SessionCaches, WindowCache
from clawvm.turn.changes import Changes
from clawvm.turn.quotes import Template, fill, quotes_in
from clawvm.turn.settings import Settings
from clawvm.turn.tagged import read_quoting


class _Messages(WindowCache):
    def __init__(self) -> None:
        self.by_page: dict[int, Message] = {}
        self.fingerprints: dict[int, str | None] = {}

    def trim(self, working_set: set[int]) -> None:
        for page in self.by_page.keys() - working_set:
            del self.by_page[page]


def readable(view: View) -> str:
    """Return all of a message as the text that `memory_read` shows. Stored quotes index into it."""
    calls = [valid_text(spell_call(call.name, call.arguments)) for call in view.calls]
    return "\n".join(filter(None, (view.text, view.unknown_blocks, *calls)))


class Pages:
    """A reader of one session.

    What a decision changes goes through `changes`, and shows here at once.
    """

    def __init__(
        self, drafts: Sequence[Draft], settings: Settings, caches: SessionCaches | None = None
    ) -> None:
        """Open the session of the first draft.

        Pass `caches` of its own to a reader whose pages the session's turns will not need.
        """
        self.draft, self.settings = drafts[0], settings
        self.stored = stored = self.draft.table.transcript
        settings.require_owner(stored)
        self.format = get_format(stored.opened.format) if stored.opened else settings.format
        self.count = settings.counter
        self.changes = Changes(self.draft, settings)
        self.transcript, self._added = self.changes.transcript, self.changes.added
        self.drafts: dict[ScopeKind, Draft] = dict(zip(settings.scopes, drafts, strict=True))
        self.memory = {scope: Contents(draft) for scope, draft in self.drafts.items()}
        self.seen = {s: at for s, each in self.memory.items() if (at := each.table.changed_at)}
        """The latest change to memory in each scope that has had one."""
        self.caches = SessionCaches.among(drafts) if caches is None else caches
        self._cache = self.caches.of(_Messages)
        self._recounting = False
        self.copies: dict[str, str] = {}
        """What this decision has copied from other sessions and not yet stored, by reference."""
        self.given_tools: Sequence[Json] | None = None
        """The tools of the turn that is being taken, which are stored after its messages."""

    def require_format(self) -> None:
        """Raise unless the session was opened in the format that it is stored in.

        Only what takes or makes messages needs this. The rest reads a session in any format.
        """
        if self.format is not self.settings.format:
            raise InvalidInputError(
                f"Session {self.settings.session!r} holds {self.format.name} messages. Open it "
                f"with format={self.format.name!r}, or use another session id."
            )

    def sees(self, scope: ScopeKind, page: str) -> bool:
        """Tell whether a memory page is not a fact that was drawn for other sessions."""
        row = self.memory[scope].table.rows.get(page)
        return not row or row.is_seen_by(self.settings.group(self.transcript))

    def prefetch(self, pages: Iterable[int]) -> None:
        """Ask for these pages' text in one round trip."""
        cached, added = self._cache.by_page, self._added
        missing = [refs.original(n) for n in pages if n not in cached and n not in added]
        if missing:
            self.draft.require(missing)
            quoting = map(read_quoting, map(self.draft.text, missing))
            self.prefetch_quoted(each.template for each in quoting if each)

    def has_cached(self, page: int) -> bool:
        return page in self._cache.by_page

    def has_fingerprint(self, page: int) -> bool:
        return page in self._cache.fingerprints

    def cache_added(self, fingerprints: dict[int, str]) -> None:
        """Remember the added pages. Call it only once they are committed."""
        self._cache.by_page.update(self._added)
        self._cache.fingerprints.update(fingerprints)

    def prefetch_quoted(self, templates: Iterable[Template]) -> None:
        self.prefetch_spans([quote.span for each in templates for quote in quotes_in(each)])

    def prefetch_spans(self, spans: Sequence[Span]) -> None:
        """Ask for the text that these spans point into, old revisions included."""
        if not spans:
            return
        self.prefetch(page for span in spans if (page := span.message))
        copied = (span.revision for span in spans if span.scope == "remembered")
        self.draft.require(ref for ref in copied if ref not in self.copies)
        for scope, contents in self.memory.items():
            own = (span for span in spans if span.scope == scope)
            contents.draft.require(ref for span in own for ref in contents.unread_for(span))

    def message(self, page: int) -> Message:
        message = self._added.get(page) or self._cache.by_page.get(page)
        if message is None:
            message = self._cache.by_page[page] = Message(self.format, self.original(page))
        return message

    def original(self, page: int) -> Json:
        """Return the message as it was given. Not the caller's to keep: it may be cached."""
        if message := self._added.get(page) or self._cache.by_page.get(page):
            return message.original
        return self.restored(self.draft.text(refs.original(page)))

    def fingerprints(self, pages: Sequence[int]) -> list[str | None]:
        """Return each page's stored fingerprint, or None where an erasure left none."""
        known = self._cache.fingerprints
        if missing := [page for page in pages if page not in known]:
            self.draft.require(map(refs.fingerprint, missing))
            known.update((page, self.draft.text(refs.fingerprint(page))) for page in missing)
        return [known[page] for page in pages]

    def footprint(self, row: events.MessageAdded, edit: Edit | None = None) -> Footprint:
        """Return what a page takes when sent whole, counting it again if its row is outdated."""
        rewritten = row.page in self.stored.erased or row.page in self.stored.erased_in_part
        if row.counter == self.count.name and not (row.quotes or rewritten):
            return (edit and row.unsigned) or row.load
        if row.counter != self.count.name and not self._recounting:
            self.prefetch(self.transcript.working_set())
            self._recounting = True
        return self.measure(self.edited(row.page, edit))

    def measure(self, message: Message) -> Footprint:
        """Return what a message takes, with the definitions of any tools that it loads."""
        footprint = message.footprint(self.count)
        if not (names := message.view.loads):
            return footprint
        tools = self.given_tools
        if tools is None and (slot := self.transcript.tools):
            tools = self.draft.text(refs.slot("tools", slot.version))
        return footprint.plus(Footprint(self.format.count_loaded(names, tools or (), self.count)))

    def edited(self, page: int, edit: Edit | None) -> Message:
        return self.message(page).edited(self.format, edit) if edit else self.message(page)

    def fill(self, template: Template) -> str:
        """Return a template's text, with its quotes read from their pages."""
        return fill(template, self.text_of)

    def text_of(self, span: Span) -> str | None:
        """Return the whole text that a span points into, or None if it was erased."""
        if span.scope == "history":
            page = span.message or 0
            return None if page in self.stored.erased else readable(self.message(page).view)
        if span.scope == "remembered":  # Its revision names this session's own copy.
            return self.copies.get(span.revision) or self.draft.text(span.revision)
        contents, name = self.memory[span.scope], span.page
        row = contents.table.rows.get(name)
        version = row.version_of(span.revision) if row else 0
        # No version has it: it is a short form, or it was erased and is no longer there.
        content = contents.get(name, version) if version else contents.draft.text(span.revision)
        return None if content is None else as_text(content)

    def restored(self, stored: Any) -> Json:
        """Rebuild a message from the way that it is stored."""
        if stored is None:
            return self.format.bare(View("user", ERASED))
        if quoting := read_quoting(stored):
            return self.format.rewritten(quoting.message, self.fill(quoting.template))
        original: Json = stored
        return original
