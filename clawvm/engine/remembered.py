"""Searching and reading a user's other remembering sessions.

An index only proposes spans. Text comes from `read_remembered`, which checks each span against the
page table of its own session.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.core.pages import message_number
from clawvm.core.spans import Span
from clawvm.core.table import PageTable
from clawvm.engine.context import Context
from clawvm.engine.index_work import run_locked
from clawvm.formats import get_format
from clawvm.formats.base import Format, Json
from clawvm.search.index import RankedPassage
from clawvm.store import checkpoints
from clawvm.store.archive.reading import look_into
from clawvm.store.checkpoints import Checkpoint
from clawvm.store.effects import Blocking, Op
from clawvm.store.locks import END_STEP, current_hold, leave_loop
from clawvm.store.remembered import positions
from clawvm.store.replica import Replica
from clawvm.tools.documents import is_shared, searchable, view_of
from clawvm.tools.recall import speaker_of
from clawvm.tools.remembered_index import Covered, RememberedIndex, Update
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.said import Said
from clawvm.turn.tagged import read_quoting

_SESSIONS_AT_ONCE = 8
_MANY_PAGES = 500


class Circle(NamedTuple):
    """The sessions that find each other, as one of them sees it."""

    user: str
    group: str
    session: str
    """The one that is looking. It finds its own messages in its history."""
    indexes: dict[Any, Any]
    """The user's caches, which an erasure in the user's scope drops."""

    def admits(self, table: PageTable) -> bool:
        """Tell whether a stored session is one of them."""
        opened, group = table.transcript.opened, table.transcript.remember
        is_ours = opened and opened.user == self.user and group == self.group
        return bool(is_ours and not table.transcript.withdrawn)


class _Read(NamedTuple):
    table: PageTable
    originals: dict[int, Json | None]
    """None for any that is hidden, erased or made of quotes."""


def circle_of(pages: Pages) -> Circle | None:
    """Return the sessions that a decision's session finds, or None if it does not remember."""
    settings, group = pages.settings, pages.settings.group(pages.stored)
    if group is None or settings.user is None:
        return None
    return Circle(settings.user, group, settings.session, pages.drafts["user"].caches.thread_safe)


def search_remembered(
    context: Context, circle: Circle, query: str, limit: int, per_page: int = 1
) -> Op[list[RankedPassage]]:
    """Return the best passages of the other sessions, by their words."""
    index = yield from current_index(context, circle)
    search = partial(index.search, query, limit, per_page, circle.session)
    return (yield from run_locked(index.lock, (), search))


def read_remembered(context: Context, circle: Circle, spans: Iterable[Span]) -> Op[list[Said]]:
    """Read the spans that name other sessions' messages, in order and usually in one round trip.

    It leaves out whatever is not the circle's, does not exist, or is hidden or erased by now. So
    any span is safe to ask for, and one that reaches past its text is cut short.
    """
    pages = {span: message_number(span.page) or 0 for span in spans if span.scope == "remembered"}
    wanted: dict[str, set[int]] = {}
    for span, page in pages.items():
        wanted.setdefault(span.session, set()).add(page)
    if not wanted:
        return []
    replicas = yield from _locked(context, wanted)
    if not all(each.loaded for each in replicas.values()):
        yield from leave_loop()
    stored = yield from _originals(context, {replicas[s]: wanted[s] for s in wanted})
    context.log.cache.count_tables(replicas.values())
    said = []
    for span, page in pages.items():
        table, originals = stored[replicas[span.session]]
        original = originals.get(page)
        if original is not None and circle.admits(replicas[span.session].table):
            view = view_of(_format(table), original)
            if is_shared(view) and (text := searchable(view)):
                within = span.at(min(span.start, len(text)), min(span.end, len(text)))
                at = table.transcript.time_of(page)
                said.append(Said(within, text, speaker_of(view, original), at, view))
    return said


def current_index(context: Context, circle: Circle) -> Op[RememberedIndex]:
    """Return the circle's index, with all that the other sessions committed before this call."""
    key, log = (RememberedIndex, circle.group), context.log
    stored = None
    if (index := circle.indexes.get(key)) is None:
        stored = yield from checkpoints.read(log, (yield from checkpoint_of(context, circle)))
        index = (yield Blocking(partial(RememberedIndex.load, stored))) if stored else None
        index = circle.indexes.setdefault(key, index or RememberedIndex())
    while not (yield from _catch_up(context, circle, index)):
        if stored:  # An erasure was cut off before it deleted this, or is about to.
            yield from checkpoints.drop_remembered(log, context.namespace, circle.user)
            stored = None
        # The words of erased text cannot be taken out without that text, so it starts again.
        if circle.indexes.get(key) is index:
            circle.indexes[key] = RememberedIndex()
        index = circle.indexes[key]
    current: RememberedIndex = index
    log.cache.count_index(context.scope("user", circle.user), circle.group, len(current.words))
    return current


def checkpoint_of(context: Context, circle: Circle) -> Op[Checkpoint]:
    """Name the place of the circle's index in Redis."""
    keys = yield from context.log.keys(context.scope("user", circle.user))
    return Checkpoint(keys.remembered_indexes, circle.group)


def _catch_up(context: Context, circle: Circle, index: RememberedIndex) -> Op[bool]:
    """Index what has changed. False if the index holds something that has been erased."""
    held = index.sessions
    listed = yield from positions(context.log, context.namespace, circle.user, circle.group)
    if not held.keys() <= listed.keys():
        return False
    changed = [
        session
        for session, position in listed.items()
        if session != circle.session and (session not in held or held[session].position != position)
    ]
    # Many sessions are read past the cache, so that they neither fill it nor wait for its locks.
    cached = len(changed) <= _SESSIONS_AT_ONCE
    for start in range(0, len(changed), _SESSIONS_AT_ONCE):
        batch = {session: listed[session] for session in changed[start : start + _SESSIONS_AT_ONCE]}
        updates = yield from _updates(context, circle, index.sessions, batch, cached)
        if updates is None:
            return False
        backlog = [each.originals for each in updates]
        yield from run_locked(index.lock, backlog, partial(index.update, updates))
    return True


def _updates(
    context: Context,
    circle: Circle,
    held: Mapping[str, Covered],
    listed: Mapping[str, bytes],
    cached: bool,
) -> Op[list[Update] | None]:
    """Read what the index lacks of these sessions. None if it holds what they no longer do."""
    log = context.log
    if cached:
        replicas = yield from _locked(context, listed)
    else:
        current_hold.get().want([])
        scopes = [context.scope("session", session) for session in listed]
        replicas = {}
        for scope in scopes:
            replicas[scope.id] = Replica(scope, (yield from log.keys(scope)))
    if not all(each.loaded for each in replicas.values()):
        yield from leave_loop()
    while True:
        yield from log.refresh(list(replicas.values()))
        seen = {each: (each.generation, each.cursor) for each in replicas.values()}
        archived = yield from look_into(log, replicas.values())
        covered, wanted = {}, {}
        tables = {each: (archived.get(each) or each).table for each in replicas.values()}
        for session, replica in replicas.items():
            before, table = held.get(session, Covered()), tables[replica]
            if circle.admits(replica.table) and not table.archived:
                visible = table.transcript.visible
                last = table.transcript.rows.get(visible.last)  # A snapshot may have left it out.
                unit = last.unit if last else 0
                at = table.transcript.time_of(visible.last)
                cursor = table.seq, table.commit_id
                covered[session] = Covered(listed[session], cursor, visible, unit, at)
                settled = before.pages.between(1, min(before.open_unit, unit) - 1)
                wanted[replica] = list(visible.without(settled))
        if sum(map(len, wanted.values())) > _MANY_PAGES:
            yield from leave_loop()
        stored = yield from _originals(context, wanted)
        if all(each.generation == seen[each][0] and each.loaded for each in seen):
            break
    if cached:
        log.cache.count_tables(replicas.values())
    updates = [
        Update(session, each, _format(replicas[session].table), stored[replicas[session]].originals)
        for session, each in covered.items()
    ]
    known = {replicas[session]: held[session].cursor for session in listed if session in held}
    if any((stored.get(each) or each).table.memory.erased_at > known[each][0] for each in known):
        return None
    if any(known.pop(each) not in archived[each].cursors for each in known.keys() & archived):
        return None
    same_logs = yield from log.holds({each.keys: cursor for each, cursor in known.items()})
    return updates if same_logs else None


def _locked(context: Context, sessions: Iterable[str]) -> Op[dict[str, Replica]]:
    """Hold these sessions' cached replicas from here on. Every operation takes them in order."""
    ordered = sorted(sessions)
    replicas = context.log.replicas([context.scope("session", each) for each in ordered])
    if not current_hold.get().want(replicas):
        yield END_STEP
    return dict(zip(ordered, replicas, strict=True))


def _originals(
    context: Context, wanted: Mapping[Replica, Iterable[int]]
) -> Op[dict[Replica, _Read]]:
    """Read messages, and catch up with their tables. An archived session stays archived."""
    log, names = context.log, {each: [*map(refs.original, wanted[each])] for each in wanted}
    while True:
        yield from log.refresh([each for each in wanted if not each.loaded])
        identities = [each.caches.identity for each in wanted]
        archived = yield from look_into(log, wanted)
        in_redis = {each: [] if each in archived else names[each] for each in wanted}
        texts = (yield from log.fetch(in_redis)) if wanted else {}
        if archived or weigh(list(texts.values()), LARGE_BYTES) > LARGE_BYTES:
            yield from leave_loop()
        # An erasure or a replaced log gives new caches, and may have come after the text was read.
        if identities == [each.caches.identity for each in wanted]:
            break
    read = {}
    for replica, pages in wanted.items():
        contents = archived.get(replica)
        table = (contents or replica).table
        visible, erased = table.transcript.visible, table.transcript.erased
        stored = map(contents.text if contents else texts[replica].get, names[replica])
        originals = {
            page: text
            if page in visible and page not in erased and not read_quoting(text)
            else None
            for page, text in zip(pages, stored, strict=True)
        }
        read[replica] = _Read(table, originals)
    return read


def _format(table: PageTable) -> Format:
    opened = table.transcript.opened
    return get_format(opened.format if opened else "openai")
