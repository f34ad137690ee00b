"""Holds what a decision reads of a scope, and what it wants to commit there.

A decision is a plain function of drafts. It does no I/O: when it needs text that has not been
fetched it raises `MissingTextError`, and is run again once the text is there. It is also run again
when another writer changed something that it relied on.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from clawvm.core.events import Event
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text, encode_text

T = TypeVar("T")

_FEW_TEXTS, _SMALL_BYTES = 100, 2**16


class MissingTextError(Exception):
    """A signal to fetch some text and run the decision again."""

    def __init__(self, draft: Draft, refs: list[str]) -> None:
        super().__init__(f"This text has not been fetched: {len(refs)} references.")
        self.draft, self.refs = draft, refs


class DetourError(Exception):
    """A signal to run an operation, such as a search, and then the decision again."""

    def __init__(self, operation: Callable[[], Generator[Any, Any, None]]) -> None:
        super().__init__("The decision needs the result of an operation.")
        self.operation = operation


class CheckpointWantedError(Exception):
    """A signal to offer a cache what a worker stored for it, and run the decision again."""

    def __init__(self, draft: Draft, name: str, start: Callable[[bytes | None], None]) -> None:
        super().__init__(f"The {name} index has not been looked for.")
        self.draft, self.name, self.start = draft, name, start


class Caches(dict[Any, Any]):
    """The values that a process has worked out from a scope's text. An erasure drops them all."""

    def __init__(self) -> None:
        self.identity = object()
        """Tells these caches from their successors without keeping them alive."""
        self.thread_safe: dict[Any, Any] = {}
        """Caches with locks of their own, of which a scope needs only one set."""

    def __repr__(self) -> str:
        return f"<{len(self)} caches>"

    def of(self, kind: Callable[[], T]) -> T:
        """Return the cache of this kind, making it on first use."""
        try:
            cache: T = self[kind]
        except KeyError:
            cache = self[kind] = kind()
        return cache


class Once(NamedTuple):
    """An idempotency key, with the fingerprint of the operations that it was given for."""

    key: str
    digest: str
    claims: bool = True
    """False to look the key up without using it."""


class AllTexts(dict[str, Any]):
    """Stands for a draft's fetched text. Nothing is left to fetch, so what it lacks is absent."""

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self._texts = texts

    def __contains__(self, ref: object) -> bool:
        return True

    def __missing__(self, ref: str) -> Any:
        return decode_text(self._texts[ref]) if ref in self._texts else None


@dataclass(slots=True, eq=False, repr=False)
class Draft:
    """One decision's view of a scope, with the changes that it wants to commit.

    It holds stored text, so its repr shows none of its fields.
    """

    table: PageTable
    caches: Caches
    fetched: dict[str, Any]
    """Text read during this operation; None for what is absent."""
    current: bool = False
    """The table holds every commit from before the operation began."""

    events: list[Event] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)
    deletes: list[str] = field(default_factory=list)
    delete_prefixes: list[str] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    """Guards: the commit fails if another has written one of these since the table's cursor."""
    writes: set[str] = field(default_factory=set)
    once: Once | None = None
    acknowledges: bool = False
    """Its result tells the caller that something is stored, even if it adds no event."""
    when_settled: list[Callable[[], None]] = field(default_factory=list)
    """Run once the decision stands, to cache what only then is true."""

    def require(self, refs: Iterable[str]) -> None:
        """Raise `MissingTextError` unless all of this text has been fetched."""
        if missing := [ref for ref in dict.fromkeys(refs) if ref not in self.fetched]:
            raise MissingTextError(self, missing)

    def text(self, ref: str) -> Any:
        """Return the stored value, or None if absent. Raise `MissingTextError` if not fetched."""
        self.require([ref])
        return self.fetched[ref]

    def put(self, ref: str, value: Any) -> None:
        """Store a value under this reference when the draft is committed."""
        encoded = encode_text(value)
        # orjson leaves each result in an oversized buffer, which many small ones must not keep.
        small = len(self.texts) > _FEW_TEXTS and len(encoded) < _SMALL_BYTES
        self.texts[ref] = bytes(memoryview(encoded)) if small else encoded

    def exclusive(self, guard: str) -> None:
        """Read and write a guard, so that the commit conflicts with any other that writes it."""
        self.reads.add(guard)
        self.writes.add(guard)

    def settle(self) -> None:
        """Run the `when_settled` actions."""
        for action in self.when_settled:
            action()
        self.when_settled.clear()  # They refer back to the draft.
