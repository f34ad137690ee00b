"""Finding a phrase, or a part of a word, in the stored text of a session, a user or a tenant."""

from __future__ import annotations

import re
from functools import partial
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector import scan
from clawvm.server.inspector.stored_text import PageText, last_turn_with, memory_pages, messages
from clawvm.server.inspector.windows import window
from clawvm.store.archive.dumps import Dump
from clawvm.store.archive.reading import dump_whole
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Scope

_BYTES_PER_STEP = 8 * 2**20
_MATCHING_SCOPES_PER_STEP = 20
_HITS_AMONG_MANY, _HITS_ALONE = 5, 50
_CHARS_AROUND = 90


class Search(NamedTuple):
    phrase: str
    session: str | None
    user: str | None
    start: str
    only: str | None
    """The key of the one scope whose hits are wanted, from `offset` on."""
    offset: int


def search(caller: Caller, wanted: Search) -> Op[Report]:
    """Take one step of a search, and return the hits of each scope that has some."""
    if wanted.session is None:
        reach = yield from scan.tenant_or_user(caller, wanted.user)
    else:
        reach = yield from scan.session_and_memory(caller, wanted.session)
    if wanted.only:
        reach = reach._replace(scopes=[s for s in reach.scopes if scan.key_of(s) == wanted.only])
    groups = []

    def visit(scope: Scope) -> Op[float]:
        dump = yield from dump_whole(caller.engine.log, scope)
        if group := (yield Blocking(partial(_hits_in, dump, reach, wanted))):
            groups.append(group)
        return dump.size / _BYTES_PER_STEP + bool(group) / _MATCHING_SCOPES_PER_STEP

    step = yield from scan.take_step(reach, wanted.start, visit)
    return step | {"groups": groups}


def _hits_in(dump: Dump, reach: scan.Reach, wanted: Search) -> Report | None:
    scope, table = dump.scope, dump.table()
    if scope.kind == "session" and not reach.admits(table.transcript):
        return None
    words = normalize("NFC", wanted.phrase).split()
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    hits: dict[tuple[str, bool], Report] = {}
    for text in chain(memory_pages(dump, table), messages(dump, table)):
        # A page is listed once, with its newest text that matches.
        if (page := (text.page, text.is_memory)) not in hits and (hit := _hit(text, pattern)):
            hits[page] = hit | {"turn": last_turn_with(dump, table, text)}
    if not hits:
        return None
    limit = _HITS_ALONE if wanted.only or wanted.session else _HITS_AMONG_MANY
    shown, place = window(list(hits.values()), wanted.offset if wanted.only else 0, limit)
    owner = table.transcript.opened.user if table.transcript.opened else None
    about = {"key": scan.key_of(scope), "scope": scope.kind, "id": scope.id, "owner": owner}
    return about | place | {"items": shown}


def _hit(page: PageText, pattern: re.Pattern[str]) -> Report | None:
    text = normalize("NFC", f"{page.page}: {page.text}" if page.is_memory else page.text)
    if not (match := pattern.search(text)):
        return None
    start, end = max(0, match.start() - _CHARS_AROUND), match.end() + _CHARS_AROUND
    return {
        "page": page.page,
        "origin": page.origin,
        "memory": page.is_memory,
        "later_versions": page.later_versions,
        "before": "…" * (start > 0) + text[start : match.start()],
        "match": " ".join(match[0].split()),
        "after": text[match.end() : end] + "…" * (end < len(text)),
    }
