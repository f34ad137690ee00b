"""Tells a user's text from other people's, in a memory page that several have written to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import Any

from clawvm.core.memory import MemoryRow, Revision
from clawvm.core.texts import fingerprint
from clawvm.engine.personal.stored import Stored
from clawvm.memory.novelty import sentences

IsOwn = Callable[[Revision, Any], bool]
"""Tells whether a write, given with its text, is the user's."""

# No version can be seen to keep this part, which stands for text that is gone.
_UNKNOWN = "unknown"


class OwnText:
    """What a user wrote of one page. Each sentence or field belongs to whoever wrote it first."""

    def __init__(self, scope: Stored, row: MemoryRow, is_own: IsOwn) -> None:
        self.row = row
        self.added: dict[int, Any] = {}
        """What each of the user's versions added. The rest are others', or cannot be told apart."""
        self._others: set[str] = set()
        self._written: list[Any] = []
        own: set[str] = set()
        others_now: set[str] = set()
        for version, revision in enumerate(row.revisions, 1):
            text = scope.draft.text(revision.ref) if version > row.erased_through else None
            parts, replaces = set(_parts(text)), revision.op == "replace"
            if revision.base and not replaces:
                others_now = set()
            # A replacement that lacks some of the others' text may have put it in other words.
            if is_own(revision, text) and (not replaces or others_now <= parts):
                self.added[version] = self.without_others(text)
                self._written.append(text)
                own |= parts - self._others
            else:
                theirs = {_UNKNOWN} if text is None else parts - own
                self._others |= theirs
                if replaces:
                    others_now = set()
                others_now |= theirs

    @property
    def is_mixed(self) -> bool:
        """Whether the page has ever held text that may be someone else's."""
        return len(self.added) < self.row.version

    def without_others(self, content: Any) -> Any:
        """Return content without the sentences and fields that others wrote to this page."""
        return _without(content, self._others) if self._others else content

    def of_attempt(self, op: object, content: Any) -> Any:
        """Return the user's part of a write that may not have landed. None if that is unknown."""
        if self._others and op == "replace" and content not in self._written:
            return None
        return self.without_others(content)


def own_texts(scope: Stored, is_own: IsOwn) -> dict[str, OwnText]:
    """Sort out every page of a scope that has been written to."""
    rows = sorted(scope.table.memory.rows.items())
    return {page: OwnText(scope, row, is_own) for page, row in rows if row.revisions}


def _parts(content: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield a key for each sentence of a text, or for each value of an object."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _parts(value, (*path, key))
    elif path:
        values = content if isinstance(content, list) else [content]
        yield from (_key(path, value) for value in values)
    elif isinstance(content, str):
        yield from (_key(path, gist) for _, gist in sentences(content) if gist)


def _without(content: Any, parts: Set[str], path: tuple[str, ...] = ()) -> Any:
    if isinstance(content, dict):
        return {
            key: _without(value, parts, (*path, key))
            for key, value in content.items()
            if not (held := set(_parts(value, (*path, key)))) or not held <= parts
        }
    if isinstance(content, list):
        return [value for value in content if _key(path, value) not in parts]
    if isinstance(content, str) and not path:
        kept = "".join(said for said, gist in sentences(content) if _key(path, gist) not in parts)
        return content if kept == content else kept.strip()
    return content


def _key(path: tuple[str, ...], value: Any) -> str:
    return fingerprint([*path, value])
