"""Finds the passages that are nearest in meaning to a query, in all that a session sees."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from clawvm.core.draft import Draft
from clawvm.core.pages import message_number
from clawvm.core.spans import Span, SpanScope
from clawvm.engine.context import Context
from clawvm.engine.meaning.embedder import Embedder
from clawvm.engine.meaning.loading import Reading, read_vectors
from clawvm.engine.meaning.storing import embed_next
from clawvm.engine.remembered import Circle
from clawvm.search.by_meaning import Vector, Vectors, nearest
from clawvm.search.index import RankedPassage
from clawvm.store.archive.reading import look_into
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope
from clawvm.store.locks import current_hold, leave_loop
from clawvm.store.remembered import positions
from clawvm.store.replica import Replica
from clawvm.store.transact import transact

_CANDIDATES = 200
# A passage is a candidate out to this many times the distance of a close match.
_REACH = 1.15
# Nothing is nearer to a question than another question, which at best leads to an answer.
_QUESTION_WEIGHT = 0.25
_SESSIONS_AT_ONCE = 8
_MANY_VECTORS = 5_000


class _Source(NamedTuple):
    """One scope's vectors, as a search sees them."""

    reading: Reading
    vectors: Vectors
    remembered: bool = False


class _Sessions(dict[str, tuple[bytes, _Source]]):
    """The vectors of a circle's sessions, each with its position as of before they were read."""


class Nearest(NamedTuple):
    passages: list[RankedPassage]
    """Their scores run from 0 to 1."""
    complete: bool
    """False if some page has yet to be embedded."""


class MeaningSearch:
    """One query, whose embedding starts at once."""

    def __init__(self, context: Context, embedder: Embedder, query: str) -> None:
        self._context, self._embedder = context, embedder
        self._query = embedder.start(query)

    def run(
        self,
        scopes: Sequence[Scope],
        circle: Circle | None,
        kinds: Collection[SpanScope],
        messages: Mapping[int, float],
        per_page: int,
    ) -> Op[Nearest]:
        """Search a session's scopes and its circle, or raise `EmbeddingError`.

        `kinds` are the pages that are wanted, and `messages` weighs some of the session's own.
        """
        query: Vector = yield Blocking(self._query.vector)
        model = self._embedder.name()
        sources = []
        if scopes:
            sources += yield from self._sources(scopes, model, len(query), cached=True)
        if circle and "remembered" in kinds:
            sources += yield from self._remembered(circle, model, len(query))
        rank = partial(self._rank, sources, query, circle, kinds, messages, per_page)
        many = sum(len(each.vectors) for each in sources) > _MANY_VECTORS
        passages = (yield Blocking(rank)) if many else rank()
        return Nearest(passages, all(_is_complete(each.reading, model) for each in sources))

    def _sources(
        self, scopes: Sequence[Scope], model: str, dimensions: int, *, cached: bool
    ) -> Op[list[_Source]]:
        readings = yield from self._readings(scopes, cached)
        if self._embedder.variables.in_search:
            behind = [each.scope for each in readings if not _is_complete(each, model)]
            for scope in behind:
                while (yield from embed_next(self._context.log, self._embedder, scope)):
                    pass
            if behind:
                readings = yield from self._readings(scopes, cached)
        vectors = yield from read_vectors(self._context, readings, model, dimensions)
        return list(map(_Source, readings, vectors))

    def _readings(self, scopes: Sequence[Scope], cached: bool) -> Op[list[Reading]]:
        log = self._context.log

        def decision(drafts: Sequence[Draft]) -> list[Reading] | None:
            if any(draft.table.archived for draft in drafts):
                return None
            return [
                Reading.of(scope, draft.table, draft.caches.thread_safe)
                for scope, draft in zip(scopes, drafts, strict=True)
            ]

        if cached and (found := (yield from transact(log, scopes, decision, on_stubs=True)).value):
            return found
        current_hold.get().want([])
        yield from leave_loop()
        replicas = []
        for scope in scopes:
            replicas.append(Replica(scope, (yield from log.keys(scope))))
        yield from log.refresh(replicas)
        archived = yield from look_into(log, replicas)
        return [
            Reading.of(each.scope, archived[each].table, {})._replace(texts=archived[each].texts)
            if each in archived
            else Reading.of(each.scope, each.table, {})
            for each in replicas
        ]

    def _remembered(self, circle: Circle, model: str, dimensions: int) -> Op[list[_Source]]:
        context, key = self._context, (_Sessions, circle.group, model, dimensions)
        held: _Sessions = circle.indexes.get(key, _Sessions())
        listed = yield from positions(context.log, context.namespace, circle.user, circle.group)
        listed.pop(circle.session, None)
        now = _Sessions({id: held[id] for id, at in listed.items() if held.get(id, [0])[0] == at})
        changed = sorted(listed.keys() - now.keys())
        # Many sessions are read past the cache, so that they neither fill it nor wait for locks.
        cached = len(changed) <= _SESSIONS_AT_ONCE
        for start in range(0, len(changed), _SESSIONS_AT_ONCE):
            scopes = [context.scope("session", id) for id in changed[start:][:_SESSIONS_AT_ONCE]]
            for source in (yield from self._sources(scopes, model, dimensions, cached=cached)):
                id = source.reading.scope.id
                reading = source.reading._replace(caches={}, stale=set(), wanted={}, texts=None)
                now[id] = listed[id], _Source(reading, source.vectors, remembered=True)
        own = {circle.session: held[circle.session]} if circle.session in held else {}
        circle.indexes[key] = _Sessions(now | own)
        return [source for _, source in now.values()]

    def _rank(
        self,
        sources: Sequence[_Source],
        query: Vector,
        circle: Circle | None,
        kinds: Collection[SpanScope],
        messages: Mapping[int, float],
        per_page: int,
    ) -> list[RankedPassage]:
        """Score each candidate by where it lies between the farthest of them and the nearest."""
        group, close = circle.group if circle else None, self._embedder.variables.match

        def weight(source: _Source, page: str, revision: str) -> float:
            kind = _kind(source, revision)
            if source.remembered and revision:
                return 0  # Another session's own memory is its alone.
            if not revision:
                number = message_number(page) or 0
                if number not in source.reading.visible:
                    return 0
                if kind == "history" and kind in kinds and number in messages:
                    return messages[number]
            elif (drawn := source.reading.held.drawn.get(page)) and drawn.group != group:
                return 0
            return kind in kinds

        floor = 1 - _REACH * (1 - close)
        ranked = nearest(
            [each.vectors for each in sources],
            query,
            floor,
            lambda index, place: weight(sources[index], place.page, place.revision) > 0,
            per_page,
        )
        found = list(islice(ranked, _CANDIDATES + 1))
        if len(found) > _CANDIDATES:
            floor = min(found.pop()[0], close)
        # Where nothing is close, even the nearest passage gains only a little.
        top = max(close, next((cosine for cosine, _, place in found if not place.asks), close))
        passages = []
        for cosine, index, (page, revision, start, end, title, asks) in found:
            source = sources[index]
            session = source.reading.scope.id if source.remembered else ""
            span = Span(_kind(source, revision), page, revision, start, end, session)
            score = min(1, (cosine - floor) / (top - floor or 1))
            score *= weight(source, page, revision) * (_QUESTION_WEIGHT if asks else 1)
            passages.append(RankedPassage(score, span, title, close=cosine >= close))
        return passages


def _kind(source: _Source, revision: str) -> SpanScope:
    """Tell where a page is. Only a memory page has a revision."""
    if source.remembered:
        return "remembered"
    return source.reading.scope.kind if revision else "history"


def _is_complete(reading: Reading, model: str) -> bool:
    done = reading.held.embedded
    return reading.complete and (not done or done.model == model)
