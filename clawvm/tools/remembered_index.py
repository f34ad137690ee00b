"""A process's index of one user's remembering sessions, and how far it has got in each."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from clawvm.core.pages import PageRanges, message_id
from clawvm.formats.base import Format, Json
from clawvm.search.by_words import WordIndex
from clawvm.search.index import Document, RankedPassage
from clawvm.tools.documents import message_documents


class Covered(NamedTuple):
    """What the index holds of one session."""

    position: bytes = b""
    """Its mark in the user's listing, as of before it was read."""
    cursor: tuple[int, str] = (0, "")
    pages: PageRanges = PageRanges()
    open_unit: int = 0
    """The head of its last unit, whose calls later results need."""
    at: float = 0
    """When its last message was stored."""


class Update(NamedTuple):
    """A session as it now is, with the messages that the index lacked."""

    session: str
    covered: Covered
    format: Format
    originals: Mapping[int, Json | None]


class RememberedIndex:
    """Every session and thread of the user's group shares it. Hold `lock` to call its methods."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.words = WordIndex()
        self.sessions: Mapping[str, Covered] = {}
        """It is replaced and never changed, so it can be read without the lock."""

    @classmethod
    def load(cls, dumped: bytes) -> RememberedIndex:
        index, (heading, _, words) = cls(), dumped.partition(b"\n")
        index.words = WordIndex.load(words)
        index.sessions = {
            session: Covered(at.encode(), tuple(cursor), PageRanges(tuple(map(tuple, runs))), *rest)
            for session, at, cursor, runs, *rest in orjson.loads(heading)
        }
        return index

    def dump(self) -> bytes:
        """Return it as a checkpoint. This takes `lock` itself."""
        with self.lock:
            sessions = [
                (session, position.decode(), cursor, pages.runs, *rest)
                for session, (position, cursor, pages, *rest) in self.sessions.items()
            ]
            return orjson.dumps(sessions) + b"\n" + self.words.dump()

    def update(self, updates: Iterable[Update]) -> None:
        """Index each session's new messages, and take out those that it has hidden."""
        for session, covered, format, originals in updates:
            held = self.sessions.get(session, Covered())
            if covered.cursor[0] < held.cursor[0]:
                continue  # A search that saw a later commit got here first.
            documents = zip(originals, message_documents(format, originals, session), strict=True)
            new = [d._replace(at=covered.at) for page, d in documents if page not in held.pages]
            hidden = map(message_id, held.pages.without(covered.pages))
            gone = [Document("remembered", page, "", None, "", session) for page in hidden]
            self.words.update(gone + new)
            self.sessions = {**self.sessions, session: covered}

    def search(self, query: str, limit: int, per_page: int, but: str) -> list[RankedPassage]:
        """Return the best passages of every session `but` one."""
        hidden = self.words.rows_of_session(but)
        return self.words.search(query, limit, lambda _: 1, per_page, hidden)
