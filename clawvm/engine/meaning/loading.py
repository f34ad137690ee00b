"""Keeps a process's copy of each scope's vectors up to date.

A copy lives in its scope's caches, so an erasure drops it. Like any index it only proposes spans.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.core.events import Drawn, Embedded
from clawvm.core.pages import PageRanges, message_id
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.core.vectors import changed_pages, lacks_vectors, vectors_ref
from clawvm.engine.context import Context
from clawvm.engine.meaning.embedder import EmbeddingError
from clawvm.search.by_meaning import Place, Vectors
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope


class Held(NamedTuple):
    """The vectors that a process has read of one scope."""

    vectors: Vectors | None = None
    embedded: Embedded | None = None
    """The scope's progress at the time."""
    changed: tuple[int, str] = (0, "")
    """The last write to a memory page that it knows of."""
    drawn: Mapping[str, Drawn] = {}
    """The memory pages that only one group of sessions sees."""


class Reading(NamedTuple):
    """What has to be read to bring a copy up to a table. It refers to nothing that changes."""

    scope: Scope
    caches: dict[Any, Any]
    held: Held
    """The old vectors, with the marks that they will have."""
    stale: set[str]
    """The memory pages that have changed."""
    wanted: dict[str, tuple[str, str]]
    """The page and the revision for each record to fetch."""
    visible: PageRanges
    complete: bool
    """Whether the model of `held` has been through every page."""
    texts: Mapping[str, bytes] | None = None
    """All the text of a session that is in the archive."""

    @classmethod
    def of(cls, scope: Scope, table: PageTable, caches: dict[Any, Any]) -> Reading:
        done, transcript = table.embedded, table.transcript
        held: Held = caches.get(Held, Held())
        if not done:
            empty = not lacks_vectors(table, "")
            return cls(scope, caches, Held(), set(), {}, transcript.visible, empty)
        before = held.embedded
        if not before or before.model != done.model:
            # An erasure sets progress back but leaves most vectors, so this looks past it.
            held, before, last = Held(), Embedded(model=done.model), transcript.next_page
        else:
            last = done.through
        messages = map(message_id, transcript.visible.between(before.through + 1, last))
        wanted = {vectors_ref("history", page): (page, "") for page in messages}
        changed = changed_pages(table, min(before.written, held.changed))
        stale, drawn = set(), {}
        for head in changed:
            row = table.memory.rows[page := head[1]]
            if head > held.changed or head <= done.written:
                stale.add(page)
                if row.live:
                    wanted[vectors_ref(scope.kind, page)] = page, row.head.ref
                    if mark := row.revisions[row.erased_through].drawn:
                        drawn[page] = mark
        if stale:
            drawn |= {page: mark for page, mark in held.drawn.items() if page not in stale}
        held = Held(
            held.vectors, done, max([held.changed, *changed[-1:]]), drawn if stale else held.drawn
        )
        complete = not lacks_vectors(table, done.model)
        return cls(scope, caches, held, stale, wanted, transcript.visible, complete)


def read_vectors(
    context: Context, readings: Sequence[Reading], model: str, dimensions: int
) -> Op[list[Vectors]]:
    """Return each scope's vectors by this model. It takes a round trip only if some are new."""
    ours = [bool(each.held.embedded and each.held.embedded.model == model) for each in readings]
    names = [
        (each.scope, list(each.wanted) if is_ours and each.texts is None else [])
        for each, is_ours in zip(readings, ours, strict=True)
    ]
    stored = yield from context.log.raw_texts(names)
    for index, each in enumerate(readings):
        if each.texts is not None:
            stored[index] = list(map(each.texts.get, each.wanted))

    def update() -> list[Vectors]:
        return [
            _updated(reading, records, model, dimensions) if is_ours else Vectors.empty(dimensions)
            for reading, records, is_ours in zip(readings, stored, ours, strict=True)
        ]

    updated: list[Vectors] = (
        (yield Blocking(update)) if weigh(stored, LARGE_BYTES) > LARGE_BYTES else update()
    )
    return updated


def _updated(
    reading: Reading, stored: Sequence[bytes | None], model: str, dimensions: int
) -> Vectors:
    vectors = reading.held.vectors or Vectors.empty(dimensions)
    try:
        if vectors.dimensions != dimensions:
            raise ValueError
        vectors = vectors.replacing(reading.stale, list(_passages(reading, stored, model)))
    except (ValueError, LookupError, TypeError):
        raise EmbeddingError(
            f"the stored vectors of {model!r} are damaged, or are another model's of that name"
        ) from None
    # If a later copy is overwritten by this one, the next search only reads a little again.
    reading.caches[Held] = reading.held._replace(vectors=vectors)
    return vectors


def _passages(
    reading: Reading, stored: Sequence[bytes | None], model: str
) -> Iterator[tuple[Place, str]]:
    """Yield the passages of those records that are by this model, and of their page as it is."""
    for (page, revision), text in zip(reading.wanted.values(), stored, strict=True):
        record = decode_text(text) if text else None
        if record and (record["model"], record["revision"]) == (model, revision):
            for start, end, _, vector in record["passages"]:
                yield Place(page, revision, start, end, record["title"], record["asks"]), vector
