"""Collecting the writes of a transaction."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, get_args

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import Operation, PageType, ScopeKind
from clawvm.engine import checks
from clawvm.engine.memory import MemoryOps
from clawvm.memory.page import Receipt
from clawvm.memory.writes import Write, owned_copy, require_write_count

R = TypeVar("R")


class Writer(Generic[R]):
    """The five kinds of write. A memory commits each at once; a transaction collects them."""

    _submit: Callable[[Write], R]

    def __init__(self, scope: ScopeKind, user: str | None, session: str | None, /) -> None:
        self._scope, self._user, self._session = scope, user, session

    def create(
        self,
        page: str,
        content: str | Mapping[str, Any],
        *,
        type: PageType | None = None,
        structured: str | None = None,
        sources: Sequence[str] = (),
    ) -> R:
        """Make a page of text or a JSON object, by default a preference.

        `structured` is a short form for when room is scarce. `sources` are existing pages that it
        came from.
        """
        return self._write("create", page, content, type, None, structured, sources)

    def append(
        self, page: str, content: str, *, type: PageType | None = None, sources: Sequence[str] = ()
    ) -> R:
        """Add a line to a text page, or create it. Appends never conflict."""
        return self._write("append", page, content, type, None, None, sources)

    def merge(
        self,
        page: str,
        content: Mapping[str, Any],
        *,
        version: int | None = None,
        type: PageType | None = None,
        sources: Sequence[str] = (),
    ) -> R:
        """Add fields to an object page, at any depth, or create it.

        Changing a field needs the current `version`.
        """
        return self._write("merge", page, content, type, version, None, sources)

    def replace(
        self,
        page: str,
        content: str | Mapping[str, Any],
        *,
        version: int | None = None,
        type: PageType | None = None,
        structured: str | None = None,
        sources: Sequence[str] = (),
    ) -> R:
        """Overwrite a page. This needs the current `version`."""
        return self._write("replace", page, content, type, version, structured, sources)

    def archive(self, page: str, *, version: int | None = None) -> R:
        """Take a page out of use, and keep its history. This needs the current `version`."""
        return self._write("archive", page, None, None, version, None, ())

    def _write(
        self,
        op: Operation,
        page: str,
        content: Any,
        type: PageType | None,
        version: int | None,
        structured: str | None,
        sources: Sequence[str],
    ) -> R:
        return self._submit(
            Write(
                op=op,
                page=checks.name("The page id", page),
                content=owned_copy(content),
                type=type,
                version=version,
                structured=structured,
                sources=tuple(sources) if isinstance(sources, list) else sources,
                scope=self._scope,
                user=self._user,
                session=self._session,
            )
        )


class Transaction(Writer[None]):
    """Collects `create`, `append`, `merge`, `replace` and `archive` calls in a `with` block.

    All are committed when it ends, or none.
    """

    def __init__(
        self, scope: ScopeKind, origin: MemoryOps, collect: Callable[[Write], None], /
    ) -> None:
        super().__init__(scope, origin.user, origin.session)
        self._submit = collect
        self.receipt: Receipt | None = None
        """It is set after the commit, except for a stage."""


@contextmanager
def collecting(
    scope: ScopeKind, origin: MemoryOps, key: str | None
) -> Iterator[tuple[Transaction, list[Write]]]:
    """Open a transaction, and give it with the list that its writes go into."""
    checks.one_of("scope", scope, get_args(ScopeKind))
    if key is not None:
        checks.name("key", key)
    writes: list[Write] = []
    ended = False

    def collect(write: Write) -> None:
        if ended:
            raise InvalidInputError("This transaction has ended. Write inside its with block.")
        require_write_count(len(writes) + 1)
        writes.append(write)

    try:
        yield Transaction(scope, origin, collect), writes
    finally:
        ended = True
