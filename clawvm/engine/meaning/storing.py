"""Embeds a scope's new messages and memory pages, and stores each page's vectors beside it.

A page's record is `{"model", "revision", "title", "asks", "passages"}`, where a passage is its
start, its end, a digest of its text and its vector.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import Embedded
from clawvm.core.pages import ScopeKind
from clawvm.core.texts import fingerprint
from clawvm.core.vectors import changed_pages, progress_of, vectors_ref
from clawvm.engine.meaning.embedder import Embedder
from clawvm.formats import get_format
from clawvm.memory.contents import Contents, as_text
from clawvm.search.by_meaning import pack
from clawvm.search.index import Document, split
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.transact import transact
from clawvm.tools.documents import message_documents
from clawvm.turn import refs
from clawvm.turn.tagged import read_quoting

# A batch has to end within a lease, on one core.
_BATCH_PAGES = 128
_BATCH_PASSAGES = 64
# The rest of a longer page is found by its words alone.
_MOST_PASSAGES = 128
_TITLE_CHARS = 200
_BARE_QUESTION = re.compile(r"[^.!\n\u3002\uff01]{1,200}[?\uff1f\u061f]\s*")


class _Passage(NamedTuple):
    start: int
    end: int
    digest: str
    text: str


class _Page(NamedTuple):
    document: Document
    ref: str
    passages: list[_Passage]
    stored: Any
    """Its record so far, if it has one."""


class _Batch(NamedTuple):
    pages: list[_Page]
    known: dict[str, str]
    """The stored vectors of these pages by digest, so that an append embeds only what it added."""
    before: Embedded | None
    after: Embedded
    caches: object
    """The scope's, as it was read. An erasure or a replaced log gives it new ones."""


def embed_next(log: Log, embedder: Embedder, scope: Scope) -> Op[bool]:
    """Embed the next batch of a scope's pages, and return whether there was one."""
    model = yield Blocking(embedder.name)
    batch = (yield from transact(log, [scope], partial(_next_batch, scope.kind, model))).value
    if not batch:
        return False
    passages = (passage for page in batch.pages for passage in page.passages)
    new = {each.digest: each.text for each in passages if each.digest not in batch.known}
    vectors = (yield Blocking(partial(embedder.passages, list(new.values())))) if new else []
    made = {d: pack(v) for d, v in zip(new, vectors, strict=True) if v is not None}
    yield from transact(log, [scope], partial(_store, batch, batch.known | made))
    return True


def _next_batch(kind: ScopeKind, model: str, drafts: Sequence[Draft]) -> _Batch | None:
    (draft,) = drafts
    start = progress_of(draft.table, model)
    steps = _next_memory(draft, kind, start) or _next_messages(draft, start)
    if not steps:
        return None
    names = [vectors_ref(document.scope, document.page) for document, _ in steps]
    draft.require(names)
    pages: list[_Page] = []
    known: dict[str, str] = {}
    new = 0
    for ref, (document, _) in zip(names, steps, strict=True):
        page = _Page(document, ref, list(_passages(document)), draft.text(ref))
        if page.stored and page.stored["model"] == model:
            known |= {digest: vector for _, _, digest, vector in page.stored["passages"]}
        pages.append(page)
        new += sum(each.digest not in known for each in page.passages)
        if new >= _BATCH_PASSAGES:
            break
    after = steps[len(pages) - 1][1]
    return _Batch(pages, known, draft.table.embedded, after, draft.caches.thread_safe)


def _next_memory(draft: Draft, kind: ScopeKind, start: Embedded) -> list[tuple[Document, Embedded]]:
    """List the next memory pages that have changed, each with the progress that it makes."""
    changed = changed_pages(draft.table, start.written)[:_BATCH_PAGES]
    contents = Contents(draft)
    contents.prefetch(page for _, page in changed)
    steps = []
    for seq, page in changed:
        row = contents.table.rows[page]
        content = contents.get(page) if row.live else None
        text = None if content is None else as_text(content)
        document = Document(kind, page, row.head.ref, text, page)
        steps.append((document, replace(start, written=(seq, page))))
    return steps


def _next_messages(draft: Draft, start: Embedded) -> list[tuple[Document, Embedded]]:
    """List the next visible messages, each with the progress that it makes."""
    transcript = draft.table.transcript
    numbers = list(islice(transcript.visible.after(start.through), _BATCH_PAGES))
    if not (numbers and transcript.opened):
        return []
    # A result is titled by its call, which an earlier batch may have had.
    read = sorted({transcript.row(numbers[0]).unit, *numbers})
    draft.require(map(refs.original, read))
    originals = {page: draft.text(refs.original(page)) for page in read}
    for page, original in originals.items():
        if page in transcript.erased or read_quoting(original):
            originals[page] = None
    # One set of vectors serves the session and its user's others, so it has only what those see.
    format = get_format(transcript.opened.format)
    documents = message_documents(format, originals, transcript.opened.user or "-")
    return [
        (document, replace(start, through=page))
        for page, document in zip(read, documents, strict=True)
        if page > start.through
    ]


def _passages(document: Document) -> Iterator[_Passage]:
    text, title = document.text or "", document.title[:_TITLE_CHARS]
    for start, end in islice(split(text), _MOST_PASSAGES):
        if said := text[start:end].strip():
            said = f"{title}\n{said}" if title else said
            yield _Passage(start, end, fingerprint(said)[:12], said)


def _store(batch: _Batch, vectors: dict[str, str], drafts: Sequence[Draft]) -> None:
    """Commit a batch, unless something was erased meanwhile or another worker got there first."""
    (draft,) = drafts
    if draft.caches.thread_safe is not batch.caches or draft.table.embedded != batch.before:
        return
    for document, ref, passages, stored in batch.pages:
        made = [
            [a, b, digest, vectors[digest]] for a, b, digest, _ in passages if digest in vectors
        ]
        record = {
            "model": batch.after.model,
            "revision": document.revision,
            "title": document.title,
            "asks": bool(_BARE_QUESTION.fullmatch(document.text or "")),
            "passages": made,
        }
        if made and record != stored:
            draft.put(ref, record)
        elif stored and not made:
            draft.deletes.append(ref)
    draft.exclusive(guards.VECTORS)
    draft.reads.add(guards.ERASURE)
    draft.events.append(batch.after)
